"""Finding the run folders under a user's folders, wherever links lead."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from distq.errors import BadInput
from distq.storage.folder import RunFolder

INSIDE_A_RUN = {"checkpoints", "pictures", "wandb", ".hydra"}


def run_folders(directories: Sequence[Path], note: Callable[[str], None]) -> list[Path]:
    """Each run once. `note` is told of what could not be searched."""
    visited: set[Path] = set()

    def search(folder: Path) -> list[Path]:
        if (real := folder.resolve()) in visited:
            return []
        visited.add(real)
        try:
            with os.scandir(folder) as entries:
                children = {entry.name: folder / entry.name for entry in entries}
            inner = [path for _, path in sorted(children.items()) if path.is_dir()]
        except OSError as error:
            note(f"Left out: {folder} cannot be read: {error.strerror}")
            return []
        if _has_trained(set(children)):
            return [folder, *(run for path in inner if path.name not in INSIDE_A_RUN for run in search(path))]
        for link in (path for path in children.values() if not path.exists()):
            note(f"Left out: {link} is a link that leads nowhere")
        found = [run for path in inner for run in search(path)]
        waiting = not found and "distribution.csv" not in children and _has_config(folder)  # not distq-exact's
        return [folder] if waiting else found

    for directory in directories:
        if not directory.is_dir():
            raise BadInput(f"{directory} is not a folder")
    return [run for directory in directories for run in search(directory)]


def _has_trained(names: set[str]) -> bool:
    """Any one of a run's files may be missing, and any one alone may belong to another program."""
    return len(names & {"config.yaml", "result.json", "metrics.csv", "checkpoints"}) > 1


def _has_config(folder: Path) -> bool:
    try:
        return RunFolder(folder).config() is not None
    except (BadInput, OSError):
        return False
