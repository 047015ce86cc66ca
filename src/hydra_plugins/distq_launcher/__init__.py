"""Lets Hydra find distq's launcher, which it looks for only in this namespace."""

from distq.sweeps.launcher import SweepLauncher


class DistqLauncher(SweepLauncher):
    pass
