"""The command that the user typed, made fit to continue what it started."""

import shlex
import shutil
import sys
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

PRIVATE = "hydra.job.env_set"  # may hold keys


def continuation(folder: Path, name: str | None, parent: str, key: str) -> str:
    """The command that launches into `folder` again. By default, `key` puts folders under `parent`."""
    words = [word for word in sys.argv[1:] if PRIVATE not in word]
    if folder.parent.resolve() != Path(parent).resolve() or any(word.startswith(key) for word in words):
        words = _with(f"{key}={_quoted(str(shown(folder)))}", [word for word in words if not word.startswith(key)])
    elif name is None:
        words = _with(f"name={_quoted(folder.name)}", words)
    program = Path(sys.argv[0])
    if program.suffix == ".py":
        python = "python" if shutil.which("python") == sys.executable else str(shown(Path(sys.executable)))
        return shlex.join([python, sys.argv[0], *words])
    return shlex.join([program.name if shutil.which(program.name) else sys.argv[0], *words])


def shown(path: Path) -> Path:
    """Relative to the working directory, if it is inside it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def sync_hint(folder: Path, pattern: str) -> str | None:
    """How to upload the offline wandb runs that `pattern` finds, if there are any."""
    if next(folder.glob(pattern), None) is None:
        return None
    return f"wandb logged offline. To upload: wandb sync {shlex.quote(str(shown(folder)))}/{pattern}"


def _with(override: str, words: list[str]) -> list[str]:
    """Hydra takes overrides only in one unbroken row, so a new one goes after the last, before any flag."""
    ends = [index + 1 for index, word in enumerate(words) if "=" in word and not word.startswith("-")]
    end = max(ends, default=len(words))
    return [*words[:end], override, *words[end:]]


def _quoted(text: str) -> str:
    plain = all(character.isascii() and (character.isalnum() or character in "/_-.") for character in text)
    return text if plain else QuotedString(text, Quote.double).with_quotes()
