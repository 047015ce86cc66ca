"""Telling the user what has not reached wandb, and the command that sends it."""

import shlex
from collections import defaultdict
from pathlib import Path

from distq.config.invocation import shown
from distq.storage.wandb_folder import WandbFolder


def sync_hints(root: Path, pattern: str = "") -> list[str]:
    """For the run in `root`, or with the pattern `*/` for the runs in it."""
    offline, online = set(), defaultdict(list)
    for path in sorted(root.glob(f"{pattern}wandb")):
        folder = WandbFolder(path.parent)
        offline_launches = folder.launches(offline=True)
        latest = (offline_launches or folder.launches(offline=False))[-1:]
        if not latest or any(latest[0].glob("*.synced")):
            continue
        if offline_launches:
            offline.add(folder.unsent() or "wandb logged offline")
        elif reason := folder.unsent():
            online[reason].append(str(shown(latest[0])))
    everything = f"{shlex.quote(str(shown(root)))}/{pattern}wandb/offline-run-*"
    return [
        *(f"{reason}. To upload: wandb sync {everything}" for reason in sorted(offline)),
        *(
            f"{reason} of {len(paths)} run(s). To send them: wandb sync --include-online {shlex.join(paths)}"
            for reason, paths in online.items()
        ),
    ]
