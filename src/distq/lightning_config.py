"""The config of what is handed to Lightning: callbacks, a logger, and the Trainer's own keys."""

import re
from typing import Literal, Self

from pydantic import field_validator, model_validator

from distq.component import Count, Section, TargetConfig
from distq.errors import ConfigError


class Logger(TargetConfig):
    """wandb, none, or with a `_target_` one of Lightning's."""

    name: str = "custom"
    project: str = "distq"
    entity: str | None = None

    @property
    def is_wandb(self) -> bool:
        return self.name == "wandb" and self.target is None

    @model_validator(mode="after")
    def _known(self) -> Self:
        if self.target is None and self.name not in ("wandb", "none"):
            raise ConfigError(f"{self.name} is neither wandb nor none, so it needs a _target_")
        return self


class TrainerKeys(Section):
    """The Trainer keys that a user may set. The others would conflict with distq's own keys."""

    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    detect_anomaly: bool = False
    log_every_n_steps: Count = 50
    max_time: str | None = None  # of each launch

    @property
    def max_seconds(self) -> int | None:
        if self.max_time is None:
            return None
        days, hours, minutes, seconds = map(int, self.max_time.split(":"))
        return ((24 * days + hours) * 60 + minutes) * 60 + seconds

    @field_validator("max_time")
    @classmethod
    def _duration(cls, text: str | None) -> str | None:
        if text is not None and not (re.fullmatch(r"\d+(:\d+){3}", text) and text.strip("0:")):
            raise ConfigError(f"write a time above 0 as DD:HH:MM:SS, as in 00:00:30:00, and not {text}")
        return text
