"""Lets Hydra find distq's launcher and sweeper, which it looks for only in this namespace."""

from distq.sweeps.grid import GridSweeper
from distq.sweeps.launcher import SweepLauncher


class DistqLauncher(SweepLauncher):
    pass


class DistqSweeper(GridSweeper):
    pass
