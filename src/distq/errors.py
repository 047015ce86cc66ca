"""The failures that distq explains in a line, with no traceback."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, TextIO


class ConfigError(ValueError):
    """Something the user gave cannot be used. The message names the key or file, and the cause."""

    def __init__(self, cause: str, key: str | None = None) -> None:
        """`key` is the config key at fault, with which the message then starts."""
        super().__init__(cause if key is None else f"{key}: {cause}")
        self.key = key


class InvalidCombination(ConfigError):
    """Well-formed values that cannot be trained. A sweep lists such a cell and runs the rest."""


class NotFinite(ArithmeticError):
    """A reward, an observation or the loss is NaN or infinite."""


class WorkerDied(RuntimeError):
    """An environment's process has ended without an answer, as after a segfault or a kill."""


class Interrupted(BaseException):
    """The run was asked to stop. Not an `Exception`, so that it is never taken for a failure."""


def nearest(word: str, options: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a sentence that suggests the option most like `word`, or an empty string if none is close."""
    matches = get_close_matches(word.lower(), list(options), n=1, cutoff=cutoff)
    return f" Did you mean {matches[0]}?" if matches else ""


def ignore_output_errors() -> None:
    """Let training outlive a closed terminal, a broken pipe or a full log, also if its environment prints."""
    sys.stdout, sys.stderr = _LossyStream(sys.stdout), _LossyStream(sys.stderr)


class _LossyStream:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self.stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self.stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
