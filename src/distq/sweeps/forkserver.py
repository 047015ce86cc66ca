"""The process that imports the training code once, and that every worker is forked from."""

import multiprocessing
from multiprocessing import forkserver

CONTEXT = multiprocessing.get_context("forkserver")


def warm_up() -> None:
    """Start it now, so that it imports while the sweep is planned."""
    CONTEXT.set_forkserver_preload(["distq.sweeps.preload"])
    forkserver.ensure_running()
