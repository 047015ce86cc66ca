"""Base classes for typed, checked pieces of the config."""

import inspect
from copy import deepcopy
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_serializer, model_validator
from pydantic_core import PydanticKnownError

from distq.errors import ConfigError, nearest
from distq.redaction import is_secret


def _not_a_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ConfigError("expected a number, not true or false")
    return value


Int = Annotated[int, BeforeValidator(_not_a_bool)]
Number = Annotated[float, BeforeValidator(_not_a_bool)]
Count = Annotated[Int, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Proportion = Annotated[Number, Field(ge=0, le=1)]
Width = Annotated[Count, Field(le=100_000)]  # of a layer
Widths = Annotated[tuple[Width, ...], Field(max_length=100)]
# YAML gives a bool, and a quoted override gives a string.
Switch = Annotated[
    Literal["auto", True, False], BeforeValidator(lambda value: {"true": True, "false": False}.get(str(value), value))
]
Base = TypeVar("Base")
LARGEST_INT = 2**63 - 1


def find_class(name: str, base: type[Base]) -> type[Base]:
    """Return the class with this dotted name. It must derive from `base`, so a saved config can call no other."""
    try:
        resolved = resolve_name(name)
    except Exception as error:  # a user's module may raise anything
        kind = "" if isinstance(error, ImportError | AttributeError) else f"{type(error).__name__}: "
        raise ConfigError(f"cannot import {name}: {kind}{error}") from error
    if not (isinstance(resolved, type) and issubclass(resolved, base)):
        raise ConfigError(f"{name} is not a subclass of {base.__module__}.{base.__name__}")
    return resolved


def argument_names(kind: type) -> set[str]:
    """Return the names of a class's arguments, including those that it passes on to a parent in `**kwargs`."""
    names: set[str] = set()
    for base in kind.__mro__:
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            signature = inspect.getfullargspec(inspect.unwrap(constructor))
            names |= {*signature.args[1:], *signature.kwonlyargs}
            if signature.varkw is None:
                break
    return names


def is_capturable(kind: type) -> bool:
    """Return whether the class itself says `capturable = True`. A subclass does not inherit that."""
    return vars(kind).get("capturable") is True


class Section(BaseModel):
    """A group of config keys. An unknown key, NaN or infinity raises."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, ser_json_inf_nan="constants"
    )

    @field_validator("*")
    @classmethod
    def _fits_int64(cls, value: Any) -> Any:
        if isinstance(value, int) and value > LARGEST_INT:
            raise PydanticKnownError("less_than_equal", {"le": LARGEST_INT})
        return value


class Component(Section):
    """A section whose class the config chooses by `_target_`. Its fields are its config keys."""

    capturable: ClassVar[bool]  # see `is_capturable`

    name: str = "custom"

    @classmethod
    def locate(cls, config: dict[str, Any]) -> type[Self]:
        """Return the class that `_target_` names."""
        return find_class(str(config.get("_target_")), cls)

    @classmethod
    def build(cls, config: Any) -> Self:
        if isinstance(config, cls):
            return config
        if not isinstance(config, dict):
            raise ConfigError(f"expected a config group's option, got {config!r}")
        return cls.locate(config).model_validate({key: config[key] for key in config if key != "_target_"})

    @model_serializer(mode="wrap")
    def _with_target(self, serialize: Any) -> dict[str, Any]:
        return {"_target_": f"{type(self).__module__}.{type(self).__qualname__}", **serialize(self)}


class TargetConfig(Section):
    """A class that `_target_` names. Keys that are not fields are its arguments."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    target: str | None = Field(None, alias="_target_")

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        for key in self.model_extra or {}:
            if self.target is None:
                raise ConfigError(f"{key} is an unknown key, or the argument of a class whose _target_ is missing")
            if is_secret(key):
                raise ConfigError(f"{key} would be saved with the config. Give it through an environment variable")
        return self

    def build(self, base: type, key: str, *arguments: Any, **defaults: Any) -> Any:
        """Instantiate the class, passing those `defaults` that it accepts. `key` names this section in errors."""
        try:
            kind: type = find_class(str(self.target), base)
            accepted = inspect.signature(kind).parameters
            keywords = {name: defaults[name] for name in defaults if name in accepted} | (self.model_extra or {})
            return kind(*arguments, **deepcopy(keywords))
        except Exception as error:
            raise ConfigError(self._explain(error), key) from error

    def _explain(self, error: Exception) -> str:
        """Name the configured class for a mistyped argument. Python names the parent that it was passed on to."""
        for name in self.model_extra or {}:
            if isinstance(error, TypeError) and f"unexpected keyword argument '{name}'" in str(error):
                hint = nearest(name, argument_names(find_class(str(self.target), object)))
                return f"{self.target} has no argument {name}.{hint}"
        return str(error)
