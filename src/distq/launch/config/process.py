"""Speeding up the large imports, which take 90% of a launch. Only distq's own processes do this."""

import gc
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

WORKERS: Any  # the context that starts a sweep's workers
try:
    WORKERS = multiprocessing.get_context("forkserver")
except ValueError:  # on Windows, where each worker makes its own imports
    WORKERS = multiprocessing.get_context("spawn")


def start_fork_server() -> None:
    """Start the process that every worker is forked from, so that it makes the imports while the sweep is planned."""
    if WORKERS.get_start_method() == "forkserver":
        WORKERS.set_forkserver_preload(["distq.launch.sweeps.preload"])
        import_module("multiprocessing.forkserver").ensure_running()


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Keep the garbage collector from scanning what these imports create, which takes over a quarter of their time."""
    module_count, was_enabled = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > module_count:  # a freeze also keeps the garbage of the moment
            gc.freeze()
        if was_enabled:
            gc.enable()
