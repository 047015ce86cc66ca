"""From the files and overrides that made a config to the origin of its keys."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hydra.core.override_parser.types import Override

from distq.config import tuned
from distq.config.origin import USER, Origin
from distq.storage.identity import flatten


class Layer(NamedTuple):
    """One file of a composition."""

    group: str
    option: str
    own: bool  # whether it is the user's
    values: dict[str, Any]  # by dotted key, unresolved
    picks: list[str]  # the groups whose option it chooses


def file_sources(layers: Sequence[Layer]) -> dict[str, str]:
    return {key: USER if layer.own else layer.group for layer in layers for key in layer.values}


def typed_keys(overrides: Sequence[Override], groups: Sequence[str]) -> list[str]:
    """The keys that overrides set or delete. `support={v_min:0}` sets one, and `support=auto` none."""
    keys: list[str] = []
    for override in overrides:
        key, value = override.key_or_group, override.value()
        if isinstance(value, dict):
            keys += flatten(value, f"{key}.")
        elif key not in groups:
            keys.append(key)
    return keys


def trace(
    layers: Sequence[Layer], overrides: Sequence[Override], groups: Sequence[str], heads: Sequence[str]
) -> Origin:
    """`heads` are the names under which this config's head looks for tuned values."""
    sources = file_sources(layers)
    values = {key: value for layer in layers for key, value in layer.values.items()}
    for override in overrides:
        if override.key_or_group not in groups or isinstance(override.value(), dict):
            values |= flatten({override.key_or_group: override.value()})
    for typed in typed_keys(overrides, groups):
        # It may be a whole section, or one item of a list.
        related = [key for key in sources if key.startswith(f"{typed}.") or typed.startswith(f"{key}.")]
        sources |= dict.fromkeys([typed, *related], USER)

    formulas = {key: value for key, value in values.items() if isinstance(value, str) and "${" in value}
    own_entries = [key.removeprefix("tuned.") for key in sources if key.startswith("tuned.") and sources[key] == USER]
    for key, formula in formulas.items():
        if any(tuned.is_read(entry, tuned.entries_read(formula), heads) for entry in own_entries):
            sources[key] = USER

    chosen = {override.key_or_group for override in overrides if not isinstance(override.value(), dict)} & {*groups}
    for layer in reversed(layers):
        if layer.own:
            chosen |= {layer.group, *layer.picks} & {*groups}
        elif layer.group in chosen:  # a study's head or environment is part of its meaning; its other picks are tuning
            chosen |= {group for group in layer.picks if f"{group}.name" in sources}
    if "env" in chosen and "env.game" in sources:
        sources["env.game"] = USER  # `breakout` and `pong` differ in nothing else

    options: dict[str, str | None] = dict.fromkeys(groups)
    for group in groups:
        shipped = [layer for layer in layers if layer.group == group and not layer.own]
        names = [layer.values[key] for layer in shipped if (key := f"{group}.name") in layer.values]
        if shipped:
            options[group] = names[-1] if names else shipped[-1].option
    sources = {key: source for key, source in sources.items() if not key.startswith(("tuned.", "hydra."))}
    return Origin(sources, options, sorted(chosen), formulas=formulas)
