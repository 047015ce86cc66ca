"""Base classes for typed, checked pieces of the config."""

from pkgutil import resolve_name
from typing import Annotated, Any, Self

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
# For a key that a stored config may lack. Storing it as null would rename a sweep's job folders.
UNLESS_NULL = Field(exclude_if=lambda value: value is None)


class Section(BaseModel):
    """A group of config keys. Unknown keys, NaN and infinity are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Component(Section):
    """A section whose class the config chooses by `_target_`. Its fields are its config keys."""

    name: str = "custom"

    @classmethod
    def locate(cls, config: dict[str, Any]) -> type[Self]:
        """The class that `_target_` names. It must be a subclass, so a saved config can call nothing else."""
        target = config.get("_target_")
        try:
            found = resolve_name(str(target))
        except (ImportError, AttributeError, ValueError) as error:
            raise BadInput(f"cannot import _target_ {target}: {error}") from error
        if not (isinstance(found, type) and issubclass(found, cls)):
            raise BadInput(f"_target_ {target} is not a subclass of {cls.__module__}.{cls.__name__}")
        return found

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
