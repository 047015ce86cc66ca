"""Finding the keys that tell settings apart, and naming a setting by them."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from distq.evaluation.intervals import number as number
from distq.storage.identity import fingerprint
from distq.storage.identity import setting as setting

GROUPS = ("env", "head", "recipe", "policy", "target", "replay", "projection", "optimizer", "exploration")
USUAL_KEYS = (*GROUPS, "env.game", "env.id", "support.spacing", "support.v_max", "policy.path")
HEAD_KEYS = ("head.num_atoms", "head.kappa", "support", "projection")  # only some heads have them
SELF_EXPLAINING = ("head", "env", "env.id", "env.game")  # keys whose values need no name before them
# The option that decides whether a key exists, where that is not the key's own section.
OWNERS = {"support": "head", "projection": "head", "code.agent": "head"}

Values = dict[str, Any]


def telling_keys(configs: Sequence[dict[str, Any]], swept: Iterable[str] = ()) -> list[str]:
    """The `swept` keys that vary, and then only such others as it takes to tell the settings apart.

    A section that is swept whole, as in `support={v_min:0,v_max:5},…`, gives all its keys that vary.
    """
    settings = [setting(config) for config in configs]
    varying, differing = varying_keys(settings), differently_set(settings)
    chosen: list[str] = []
    for key in dict.fromkeys(swept):
        found = [key] if key in varying else [inner for inner in differing if inner.startswith(f"{key}.")]
        chosen += [one for one in found if one not in chosen]
    return [*chosen, *needed_keys(settings, [*USUAL_KEYS, *varying], chosen)] or ["env", "head"]


def varying_keys(settings: Sequence[Values]) -> list[str]:
    known = dict.fromkeys(key for one in settings for key in one)
    return [key for key in known if distinct(settings, [key]) > 1]


def needed_keys(settings: Sequence[Values], candidates: Iterable[str], given: Sequence[str] = ()) -> list[str]:
    """Each of the `candidates` that tells more settings apart than the keys before it."""
    keys = list(given)
    for key in candidates:
        if distinct(settings, [*keys, key]) > distinct(settings, keys):
            keys.append(key)
    return keys[len(given) :]


def differently_set(settings: Sequence[Values]) -> list[str]:
    """The keys that vary, less those that only come and go with an option, as `support` does with `head`."""
    keys = []
    for key in varying_keys(settings):
        section = key.partition(".")[0]
        owner = OWNERS.get(key) or OWNERS.get(section, section)
        present = [one for one in settings if key in one]
        options = {one.get(owner) for one in present}
        if key.endswith("._target_"):
            if needed_keys(present, [key], [key.removesuffix("._target_")]):
                keys.append(key)
        elif distinct(present, [key]) > 1 or any(key not in one and one.get(owner) in options for one in settings):
            keys.append(key)
    return keys


def distinct(settings: Sequence[Values], keys: Sequence[str]) -> int:
    return len({tuple(one.get(key, ...) for key in keys) for one in settings})


def describe(config: dict[str, Any], keys: Iterable[str]) -> str:
    values = setting(config)
    return " ".join(f"{key}={brief(values[key])}" for key in keys if key in values) or str(values["head"])


def text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def brief(value: Any) -> str:
    """Labels go into figures that are shared, so an absolute path shows only its end."""
    if isinstance(value, str) and (path := PurePath(value)).is_absolute():
        return f"…/{path.name}#{fingerprint({'path': value})[:4]}"
    return text(value)
