"""Turning bad input into a line or two, with no traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from distq.config import hints
from distq.errors import BadInput


@contextmanager
def refusing() -> Iterator[None]:
    """Exit with code 2 on bad input, and with 130 on a Ctrl-C that nothing else was listening for."""
    try:
        yield
    except BadInput as error:
        _refuse(str(error).strip())
    except hints.HYDRAS_ERRORS as error:
        _refuse(hints.explain(error))
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _refuse(cause: str) -> NoReturn:
    print(f"error: {cause}", file=sys.stderr)
    sys.exit(2)
