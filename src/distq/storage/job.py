"""A job's config and folder, and the commands that asked for it."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from distq.storage.files import write_text


@dataclass(frozen=True)
class Job:
    """Plain data, which can cross to another process. Editing a YAML file later does not change it."""

    config: dict[str, Any]
    path: Path
    title: str = ""  # its name in wandb
    swept: tuple[str, ...] = ()  # the overrides that vary in its sweep
    variables: dict[str, str] = field(default_factory=dict)  # environment variables for this job alone
    chdir: bool = False  # hydra.job.chdir: whether a sweep's worker runs in the job's folder
    replay_on_gpu: bool = False  # planned before any worker starts, so that no two count on the same free memory
    settings: Any = field(default=None, compare=False)  # `config` parsed, if the job stays in the process that did so


class Commands(NamedTuple):
    """`command.json`, in which a folder remembers the commands that lead to its job."""

    commands: list[dict[str, Any]]  # the options and values that each one sets, by dotted key
    default_steps: int | None  # the budget of a launch that names none, once there has been one

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Return None if the file is missing or damaged."""
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((folder / "command.json").read_bytes()))
        return None

    def write(self, folder: Path) -> None:
        write_text(folder / "command.json", json.dumps(self._asdict(), indent=2) + "\n")
