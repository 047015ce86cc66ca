"""Turning bad input into a line or two, with no traceback."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from distq.config import hints
from distq.errors import BadInput


@contextmanager
def refusing() -> Iterator[None]:
    """Exit with code 2 on bad input, and with 130 on a Ctrl-C that nothing else was listening for."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, and does not print them
    try:
        yield
    except (BadInput, HydraException, OmegaConfBaseException, YAMLError, UnicodeDecodeError) as error:
        print(f"error: {_explain(error)}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _explain(error: BaseException) -> str:
    text = str(error).strip()
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.partition("/")
        return hints.unknown_option(group, option, list(error.options))
    if isinstance(error, OverrideParseException):
        return f"cannot read the override {error.override}: quote a value that has brackets, commas or other signs"
    if isinstance(error, OmegaConfBaseException):
        return f"{error.full_key}: {text.splitlines()[0]}"
    if isinstance(error, YAMLError):
        return f"a config file is not valid YAML: {' '.join(text.split())}"
    if isinstance(error, UnicodeDecodeError):
        return "a config file is not UTF-8 text; save it as UTF-8"
    if unknown := re.match(r"Could not override '(.+?)'", text):
        return hints.unknown_key(unknown[1])
    if ambiguous := re.match(r"Ambiguous value for argument '(.+)'", text):
        return f"{ambiguous[1]} has several values. Add -m to sweep them, or write a list as [a,b]."
    if isinstance(error, BadInput):
        return text
    cause = f" ({str(error.__cause__).splitlines()[0]})" if error.__cause__ else ""
    return " ".join(text.splitlines()[:2]) + cause
