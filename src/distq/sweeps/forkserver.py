"""The process that imports the training code once, and that every worker is forked from."""

import multiprocessing
from typing import Any

CONTEXT: Any
try:
    CONTEXT = multiprocessing.get_context("forkserver")
except ValueError:  # on Windows, where each worker makes its own imports
    CONTEXT = multiprocessing.get_context("spawn")


def warm_up() -> None:
    """Start it now, so that it imports while the sweep is planned."""
    if CONTEXT.get_start_method() == "forkserver":
        from multiprocessing import forkserver

        CONTEXT.set_forkserver_preload(["distq.sweeps.preload"])
        forkserver.ensure_running()
