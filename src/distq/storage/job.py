"""What to train and where."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from distq.storage.files import write_text

ORIGIN = "origin.json"


@dataclass(frozen=True)
class Job:
    """Plain data, which can cross to another process. Editing a YAML file later does not change it."""

    config: dict[str, Any]
    path: Path
    title: str = ""  # its name in wandb
    swept: tuple[str, ...] = ()  # the overrides that vary in its sweep
    origin: dict[str, Any] | None = None  # which keys the user set, and which are defaults
    variables: dict[str, str] = field(default_factory=dict)  # of the environment, that are this job's alone
    chdir: bool = False  # hydra.job.chdir: whether a sweep's worker runs in the job's folder
    replay_on_gpu: bool = False  # planned before any worker starts, so that no two count on the same free memory

    def write_origin(self) -> None:
        if self.origin is not None:
            write_text(self.path / ORIGIN, json.dumps(self.origin, indent=2) + "\n")
