"""The config of an algorithm: its class, and the `agent` keys that all algorithms share."""

from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, WrapValidator, model_validator

from distq.component import Count, Int, Number, Positive, Proportion, Section, TargetConfig, find_class
from distq.errors import ConfigError

Steps = Annotated[Int, Field(ge=0)]
MOST_UPDATES = 1000  # for each step


class AlgorithmConfig(TargetConfig):
    """Without a `_target_`, the actions decide the class. Other keys are the class's keyword arguments."""

    name: str = "auto"

    @property
    def biases_z(self) -> bool:
        """Return the class's `biases_z`, or False if it cannot be imported, since a saved agent loads without it."""
        with suppress(ConfigError):
            return self.target is not None and getattr(find_class(self.target, object), "biases_z", False)
        return False

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_class(cls, config: Any) -> Any:
        if not isinstance(config, dict):
            raise ConfigError(f"choose one, as in algorithm=auto, and not {config!r}")
        if config.get("_target_") and config.get("name", "auto") == "auto":
            return config | {"name": str(config["_target_"]).replace(":", ".").rpartition(".")[2]}
        return config


class Ramp(Section):
    """A straight line from `start` to `end` over the first `steps`."""

    start: Proportion = 1.0
    end: Proportion = 1.0
    steps: Steps = 0

    def at(self, step: int) -> float:
        return self.end if step >= self.steps else self.start + (self.end - self.start) * step / self.steps


def _period(value: Any, _: Any) -> int | float:
    """Check a number of steps that may be a fraction. A whole one stays an integer, as it was typed."""
    number = TypeAdapter(Annotated[Number, Field(ge=1 / MOST_UPDATES, allow_inf_nan=False)]).validate_python(value)
    return int(number) if number.is_integer() else number


class AgentConfig(Section):
    """The `agent` keys. `conf/config.yaml` says what each is for."""

    gamma: Proportion = 0.99
    n_step: Count = Field(1, le=10_000)
    cut_traces: bool = False
    double: bool = False
    scale_returns: bool = False
    lr: Number = Field(1e-3, ge=0)
    lr_scale: Ramp = Ramp()
    adam_eps: Positive = 1e-8
    weight_decay: Number = Field(0.0, ge=0)
    max_grad_norm: Positive | None = None
    batch_size: Count = Field(64, le=100_000)
    learning_starts: Steps = 1000
    train_every: Annotated[int | float, WrapValidator(_period)] = 4
    target_every: Count = 250
    target_tau: Annotated[Number, Field(gt=0, le=1)] | None = None
    act_averaged: bool = False
    epsilon: Ramp = Ramp(end=0.05, steps=20_000)
    explore_for: Count = 1

    @cached_property
    def _steps_and_updates(self) -> tuple[int, int]:
        """Return `train_every` as a ratio of integers, so that 0.1 gives exactly ten updates for each step."""
        return Fraction(self.train_every).limit_denominator(MOST_UPDATES).as_integer_ratio()

    def updates_by(self, step: int) -> int:
        """Return the number of updates that are due once this many environment steps are stored."""
        steps, updates = self._steps_and_updates
        return max(0, step - self.learning_starts) * updates // steps

    def step_of(self, update: int) -> int:
        """Return the environment step at which an update is due. The first update is number 1."""
        steps, updates = self._steps_and_updates
        return self.learning_starts - (-update * steps // updates)
