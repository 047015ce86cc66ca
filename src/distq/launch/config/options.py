"""Which keys each chosen option takes.

An option ignores a key that its class lacks, if `conf/config.yaml` offers that key to all options or another option of
the sweep takes it. Any other unknown key is a typo.
"""

from collections.abc import Collection
from typing import Any

from distq.component import Section, argument_names, find_class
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
    return (kind.model_fields.keys() if issubclass(kind, Section) else argument_names(kind)) - {"name"}
