"""The command that the user typed, made fit to continue what it started."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString

# A variable whose name, login or long random value may be a secret.
PRIVATE = re.compile(r"hydra\.job\.env_set.*(key|token|secret|pass|auth|credential|@|=.*\w{20})", re.IGNORECASE)


def continuation(folder: Path, name: str | None, parent: str, key: str) -> str:
    """Return the command that launches into `folder` again. By default, `key` puts folders under `parent`."""
    words = [word for word in sys.argv[1:] if not PRIVATE.search(word)]
    if folder.parent.resolve() != (_launch_folder() / parent).resolve() or any(word.startswith(key) for word in words):
        words = [*(word for word in words if not word.startswith(key)), f"{key}={_quoted(str(shown(folder)))}"]
    elif name is None:
        words.append(f"name={_quoted(folder.name)}")
    program = Path(sys.argv[0])
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    if program.suffix == ".py":
        python = "python" if shutil.which("python") == sys.executable else str(shown(Path(sys.executable)))
        return join([python, sys.argv[0], *words])
    return join([program.name if shutil.which(program.name) else sys.argv[0], *words])


def shown(path: Path) -> Path:
    """Return the path relative to where the command was typed, if it is inside that folder."""
    start = _launch_folder()
    return path.relative_to(start) if path.is_relative_to(start) else path


def _launch_folder() -> Path:
    """Return where the command was typed, which under hydra.job.chdir is not the working directory."""
    return Path(HydraConfig.get().runtime.cwd) if HydraConfig.initialized() else Path.cwd()


def _quoted(text: str) -> str:
    plain = all(character.isascii() and (character.isalnum() or character in "/_-.") for character in text)
    return text if plain else QuotedString(text, Quote.double).with_quotes()
