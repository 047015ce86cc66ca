"""What every source of logged episodes provides, and the environment that has only a log's spaces."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import gymnasium as gym
from pydantic import BeforeValidator, Field, model_validator

from distq.component import Component, Number
from distq.data.log import Log, Rows
from distq.envs.base import Environment
from distq.envs.spaces import Spaces
from distq.errors import ConfigError

_LATEST: dict[Any, Log] = {}  # the jobs of a sweep and the members of a pack read their log once


class Data(Component):
    """A source of logged episodes. distq fills in `sha256`, so a resume notices if the data has changed."""

    key: ClassVar[str]  # the field that says where it is

    # Control takes only actions whose logged probability is at least this share of the likeliest one's.
    support: Number = Field(0.04, ge=0, lt=1)
    # A rarer action must promise this many standard deviations of the logged returns more, for each factor of e.
    caution: Number = Field(0.1, ge=0, le=1000)
    sha256: str | None = None

    @abstractmethod
    def files(self) -> list[Path]: ...

    @abstractmethod
    def memory(self) -> int:
        """Estimate the bytes that reading takes, without reading it all."""

    @abstractmethod
    def declared_spaces(self) -> Spaces:
        """Return spaces of the right `kind`, without reading it all."""

    @abstractmethod
    def rows(self, spaces: Spaces | None) -> tuple[Rows, Spaces]:
        """Return the rows for an environment's spaces or, without one, with the spaces that they show."""

    def read(self, spaces: Spaces | None, finite_horizon: bool = False) -> Log:
        """Return the checked log. Without `spaces`, a `finite_horizon` is the length of the longest episode."""
        try:
            stamps = [(stat.st_ctime_ns, stat.st_size) for stat in map(Path.stat, self.files())]
            source = repr([self.model_dump(exclude={"sha256", "support", "caution"}), stamps])
            if (log := _LATEST.get((source, repr(spaces or finite_horizon)))) is None:
                _LATEST.clear()
                rows, log_spaces = self.rows(spaces)
                if finite_horizon:
                    longest = int(rows.position.max(where=rows.is_filled, initial=0)) + 1
                    log_spaces = log_spaces.model_copy(update={"horizon": longest})
                log = Log.from_rows(rows, log_spaces)
                _LATEST.update({(source, repr(asked)): log for asked in (spaces or finite_horizon, log_spaces)})
        except (OSError, ConfigError) as error:
            raise self.refusal(error) from error
        return log

    def refusal(self, error: Exception) -> ConfigError:
        """Return `error` as a `ConfigError` that names this source and its key."""
        if isinstance(error, ConfigError) and error.key:
            return error
        return ConfigError(
            f"{getattr(self, self.key)}: {getattr(error, 'strerror', None) or error}", f"data.{self.key}"
        )


OptionalData = Annotated[Data | None, BeforeValidator(lambda config: config and Data.build(config))]


class NoEnvironment(Environment):
    """The option `env=none`. Its `data` is a copy of the config's section, and is not stored again."""

    self_contained: ClassVar[bool] = True

    data: OptionalData = Field(None, exclude=True)

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if self.data is None:
            raise ConfigError("env=none is for learning from a log. Add data=table or data=minari")
        if self.wrappers:
            raise ConfigError("env=none has nothing to wrap", "env.wrappers")
        return self

    def make(self, render: bool = False) -> gym.Env:
        raise ConfigError("there is no environment to play")

    def spaces(self) -> Spaces:
        assert self.data is not None
        return self.data.read(None, self.finite_horizon).spaces

    def declared_spaces(self) -> Spaces:
        assert self.data is not None
        return self.data.declared_spaces()

    def first_frame(self) -> None:
        return None
