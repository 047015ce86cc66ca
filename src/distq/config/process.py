"""Importing the large libraries sooner."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Spare the garbage collector what these imports create. Searching it takes over a quarter of their time."""
    known = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known:  # a freeze also keeps the garbage of the moment
            gc.freeze()
        gc.enable()
