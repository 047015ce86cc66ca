"""The config of what is handed to Lightning: callbacks, a logger, and the Trainer's own keys."""

import inspect
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from distq.component import Count, Section, find_class
from distq.errors import BadInput
from distq.redaction import is_secret


class Constructed(Section):
    """A class that `_target_` names. Keys that are not fields are its arguments."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    target: str | None = Field(None, alias="_target_")

    @model_validator(mode="after")
    def _arguments(self) -> Self:
        for key in self.model_extra or {}:
            if self.target is None:
                raise BadInput(f"{key} is an unknown key, or the argument of a class whose _target_ is missing")
            if is_secret(key):
                raise BadInput(f"{key} would be saved with the config. Give it through an environment variable")
        return self

    def build(self, base: type, key: str, **defaults: Any) -> Any:
        """`defaults` go to a class that has arguments of their names. `key` is this section's place in the config."""
        try:
            kind: type = find_class(str(self.target), base)
            accepted = inspect.signature(kind).parameters
            return kind(**{name: defaults[name] for name in defaults if name in accepted} | (self.model_extra or {}))
        except Exception as error:
            raise BadInput(f"{key}: {error}") from error


class Logger(Constructed):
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
            raise BadInput(f"{self.name} is neither wandb nor none, so it needs a _target_")
        return self


class TrainerKeys(Section):
    """The Trainer's other keys would decide what distq's own do, and so are refused."""

    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    detect_anomaly: bool = False
    log_every_n_steps: Count = 50
