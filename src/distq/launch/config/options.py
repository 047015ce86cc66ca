"""Which keys each chosen option takes.

An option ignores a key that its class lacks, if `conf/config.yaml` offers that key to all options or another option of
the sweep takes it. Any other unknown key is a typo.
"""

import inspect
from collections.abc import Collection
from typing import Any

from distq.component import Section, find_class
from distq.errors import ConfigError
from distq.launch.config.layers import Layer

HEADS_SECTIONS = ("support", "projection")  # they stand beside `head`, and are fields of the heads that use them


def keys_taken(config: Layer, prefix: str = "") -> set[str]:
    """Return the dotted keys that the classes named in `config` have as fields or as arguments."""
    keys = {f"{prefix}{name}" for name in _parameters(config.get("_target_"))}
    if prefix == "network.":
        keys |= {f"network.encoder_kwargs.{name}" for name in _parameters(config.get("encoder"))}
    if prefix == "head.":
        keys |= {section for section in HEADS_SECTIONS if f"head.{section}" in keys}
    for name, section in config.items():
        if isinstance(section, dict):
            keys |= keys_taken(section, f"{prefix}{name}.")
    return keys


def keys_for_all_heads(base: Layer) -> set[str]:
    return {*HEADS_SECTIONS, *(f"head.{name}" for name in base["head"])}


def without(config: Layer, keys: Collection[str], prefix: str = "") -> Layer:
    return {
        name: without(value, keys, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in config.items()
        if f"{prefix}{name}" not in keys
    }


def is_within(key: str, sections: Collection[str]) -> bool:
    """Return True if this key, or a parent of it, is one of `sections`."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def _parameters(name: Any) -> set[str]:
    """Return the named class's fields or arguments. If there is none, checking the settings says why."""
    if "." not in str(name) and ":" not in str(name):
        return set()
    try:
        kind = find_class(name, object)
    except ConfigError:
        return set()
    if issubclass(kind, Section):
        return kind.model_fields.keys() - {"name"}
    names: set[str] = set()
    for base in kind.__mro__:
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            signature = inspect.getfullargspec(inspect.unwrap(constructor))
            names |= {*signature.args[1:], *signature.kwonlyargs}
            if signature.varkw is None:  # otherwise it hands further arguments to its parent
                break
    return names - {"name"}
