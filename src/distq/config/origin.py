"""Which keys of a config the user set, and which are distq's defaults."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from distq.storage.job import ORIGIN

USER = "user"  # typed, swept, or from one of the user's own files
BASE = "config"  # from conf/config.yaml


@dataclass(frozen=True)
class Origin:
    sources: dict[str, str] = field(default_factory=dict)  # for each key: USER, BASE, or the group whose file set it
    options: dict[str, str | None] = field(default_factory=dict)  # for each group: the shipped option that it builds on
    chosen: list[str] = field(default_factory=list)  # the groups whose option the user chose
    steps: int | None = None  # the budget of a launch that names none, once there has been one
    formulas: dict[str, str] = field(default_factory=dict)  # the keys that are interpolations, unresolved

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """A run's record, unless it is missing or damaged."""
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((folder / ORIGIN).read_bytes()))
        return None

    def source(self, key: str) -> str:
        """A key that no file sets has the default of its section's class."""
        return self.sources.get(key, key.partition(".")[0])

    def record(self) -> dict[str, Any]:
        """What a folder stores. It has no value that the user typed, and so no secret."""
        return {"chosen": self.chosen, "options": self.options, "steps": self.steps, "sources": self.sources}
