"""How every command sets up its process, and turns bad input into a line or two with no traceback."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from distq.errors import ConfigError


@contextmanager
def exiting_on_error() -> Iterator[None]:
    """Exit with code 2 on bad input, and with 130 on a Ctrl-C that nothing else was listening for."""
    _set_up_process()
    try:
        yield
    except (ConfigError, OSError) as error:
        cause = str(error).strip()
        if isinstance(error, OSError):
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or cause
        print(f"error: {cause}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _set_up_process() -> None:
    # PyTorch's idle threads spin for milliseconds, which stalls any other run on the same cores. OpenMP reads this when
    # PyTorch is imported. Fewer spins would slow a lone run, whose threads would fall asleep between two kernels.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1500")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # on Windows, a pipe's encoding has no α
