"""The commands that distq prints for the user to type next: to continue a launch, and to upload it to wandb."""

import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString

from distq.storage.wandb_folder import OFFLINE, WandbFolder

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


def sync_hints(root: Path, pattern: str = "") -> list[str]:
    """Return the commands that upload what wandb lacks of the run in `root`. For a sweep, `pattern` is `*/`."""
    offline, online = set(), defaultdict(list)
    for path in sorted(root.glob(f"{pattern}wandb")):
        folder = WandbFolder(path.parent)
        offline_launches = folder.launches(offline=True)
        latest = (offline_launches or folder.launches(offline=False))[-1:]
        if not latest or any(latest[0].glob("*.synced")):
            continue
        if offline_launches:
            offline.add(folder.unsent() or OFFLINE)
        elif reason := folder.unsent():
            online[reason].append(shlex.quote(str(shown(latest[0]))))
    typed_root = shlex.quote(str(shown(root)))
    hints = [f"{reason}. To upload: wandb sync {typed_root}/{pattern}wandb/offline-run-*" for reason in sorted(offline)]
    for reason, paths in online.items():
        hints.append(f"{reason} of {len(paths)} run(s). To send them: wandb sync --include-online {' '.join(paths)}")
    if offline and pattern:
        hints.append(f"Then, to compare them in wandb: distq-compare {typed_root} --wandb")
    return hints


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
