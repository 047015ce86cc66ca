"""How every command sets up its process, and turns bad input into a line or two with no traceback."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from distq.errors import ConfigError


@contextmanager
def refusing() -> Iterator[None]:
    """Exit with code 2 on bad input, and with 130 on a Ctrl-C that nothing else was listening for."""
    _set_up_process()
    try:
        yield
    except ConfigError as error:
        _refuse(str(error).strip())
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _set_up_process() -> None:
    # PyTorch's idle threads spin for milliseconds, which stalls any other run on the same cores. OpenMP reads this when
    # PyTorch is imported. Fewer spins would slow a lone run, whose threads would fall asleep between two kernels.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1500")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # on Windows, a pipe's encoding has no α


def _refuse(cause: str) -> NoReturn:
    print(f"error: {cause}", file=sys.stderr)
    sys.exit(2)
