"""Base classes for typed, checked pieces of the config."""

from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_serializer

from distq.errors import BadInput


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise BadInput("expected a number, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
# YAML gives a flag, and a quoted override gives text.
Switch = Annotated[
    Literal["auto", True, False], BeforeValidator(lambda value: {"true": True, "false": False}.get(str(value), value))
]
Base = TypeVar("Base")


def find_class(name: str, base: type[Base]) -> type[Base]:
    """The class with this dotted name. It must derive from `base`, so a saved config can call nothing else."""
    try:
        found = resolve_name(name)
    except Exception as error:  # a user's module may raise anything
        kind = "" if isinstance(error, ImportError | AttributeError) else f"{type(error).__name__}: "
        raise BadInput(f"cannot import {name}: {kind}{error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise BadInput(f"{name} is not a subclass of {base.__module__}.{base.__name__}")
    return found


def is_capturable(kind: type) -> bool:
    """distq's own classes are. A user's is once it says so itself: a subclass does not inherit that."""
    return vars(kind).get("capturable", kind.__module__.startswith("distq.")) is True


class Section(BaseModel):
    """A group of config keys. Unknown keys, NaN and infinity are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, ser_json_inf_nan="constants"
    )


class Component(Section):
    """A section whose class the config chooses by `_target_`. Its fields are its config keys."""

    capturable: ClassVar[bool]  # see `is_capturable`

    name: str = "custom"

    @classmethod
    def locate(cls, config: dict[str, Any]) -> type[Self]:
        """The class that `_target_` names."""
        return find_class(str(config.get("_target_")), cls)

    @classmethod
    def build(cls, config: Any) -> Self:
        if isinstance(config, cls):
            return config
        if not isinstance(config, dict):
            raise BadInput(f"expected a config group's option, got {config!r}")
        return cls.locate(config).model_validate({k: v for k, v in config.items() if k != "_target_"})

    @model_serializer(mode="wrap")
    def _with_target(self, serialize: Any) -> dict[str, Any]:
        return {"_target_": f"{type(self).__module__}.{type(self).__qualname__}", **serialize(self)}
