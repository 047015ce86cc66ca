"""Getting through the large imports, which take nine tenths of a launch, in processes that are distq's own."""

import gc
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

# Lightning imports torchmetrics, which imports these for its audio metrics and its plots. They take 0.7 s.
NOT_NEEDED_TO_TRAIN = ("scipy.signal", "torchmetrics.utilities.plot")


WORKERS: Any  # the context that starts a sweep's workers
try:
    WORKERS = multiprocessing.get_context("forkserver")
except ValueError:  # on Windows, where each worker makes its own imports
    WORKERS = multiprocessing.get_context("spawn")


def start_fork_server() -> None:
    """Start the process that every worker is forked from, so that it makes the imports while the sweep is planned."""
    if WORKERS.get_start_method() == "forkserver":
        WORKERS.set_forkserver_preload(["distq.sweeps.preload"])
        import_module("multiprocessing.forkserver").ensure_running()


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Spare the garbage collector what these imports create. Searching it takes over a quarter of their time."""
    known, was_enabled = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known:  # a freeze also keeps the garbage of the moment
            gc.freeze()
        if was_enabled:
            gc.enable()


def import_lightning() -> None:
    """Import Lightning, and put off the modules that training has no use for until something calls them."""
    stand_ins = {name: _Deferred(name) for name in NOT_NEEDED_TO_TRAIN if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        import_module("pytorch_lightning")
    finally:
        for name in stand_ins:
            del sys.modules[name]


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> type:
        """Return a class, so that it can stand in an annotation. Calling it calls the real module's function."""
        if name.startswith("__"):
            raise AttributeError(name)

        def call(_: type, *args: Any, **kwargs: Any) -> Any:
            return getattr(import_module(self.__name__), name)(*args, **kwargs)

        return type(name, (), {"__new__": call})
