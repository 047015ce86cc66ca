"""What to train and where."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """Plain data, which can cross to another process. Editing a YAML file later does not change it."""

    config: dict[str, Any]
    path: Path
    title: str = ""  # its name in wandb
    group: str | None = None  # what its setting's other seeds share
    swept: tuple[str, ...] = ()  # the overrides that vary in its sweep
