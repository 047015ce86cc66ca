"""Finding the keys that tell settings apart, and naming a setting by them as a user would type it."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from distq.storage.identity import fingerprint

GROUPS = (
    "env",
    "data",
    "head",
    "algorithm",
    "recipe",
    "policy",
    "target",
    "replay",
    "projection",
    "optimizer",
    "exploration",
)
USUAL_KEYS = (
    *GROUPS,
    "env.game",
    "env.id",
    "support.spacing",
    "support.v_max",
    "policy.path",
    "policy.function",
    "data.path",
    "data.id",
)
SELF_EXPLAINING = ("head", "env", "env.id", "env.game")  # keys whose values need no name before them
# The option that decides whether a key exists, where that is not the key's own section.
OWNERS = {"support": "head", "projection": "head", "code.agent": "head"}

Keys = dict[str, Any]  # a setting's, as `identity.setting` gives them


def is_task_key(key: str) -> bool:
    """Return whether runs that differ in this key have different tasks, and so are not ranked together."""
    if key in ("env.num_envs", "eval.every", "eval.env.workers"):
        return False
    return key.partition(".")[0] in ("env", "eval") or key in ("code.env", "steps")


def distinguishing_keys(settings: Sequence[Keys], swept: Iterable[str] = ()) -> list[str]:
    """Return the `swept` keys that vary, and then only such others as it takes to tell the settings apart.

    A section that is swept whole, as in `support={v_min:0,v_max:5},…`, gives all its keys that vary.
    """
    varying, differing = varying_keys(settings), differently_set(settings)
    chosen: list[str] = []
    for key in dict.fromkeys(swept):
        chosen += [key] if key in varying else [inner for inner in differing if inner.startswith(f"{key}.")]
    chosen += needed_keys(settings, [*USUAL_KEYS, *varying], chosen)
    if "head" in varying:
        chosen.append("head")
    return list(dict.fromkeys(chosen)) or ["env", "head"]


def varying_keys(settings: Sequence[Keys]) -> list[str]:
    keys = dict.fromkeys(key for setting in settings for key in setting)
    return [key for key in keys if distinct(settings, [key]) > 1]


def needed_keys(settings: Sequence[Keys], candidates: Iterable[str], given: Sequence[str] = ()) -> list[str]:
    """Return each of the `candidates` that tells more settings apart than the keys before it."""
    keys = list(given)
    for key in candidates:
        if distinct(settings, [*keys, key]) > distinct(settings, keys):
            keys.append(key)
    return keys[len(given) :]


def differently_set(settings: Sequence[Keys]) -> list[str]:
    """Return the keys that vary, less those that only come and go with an option, as `support` does with `head`."""
    keys = []
    for key in varying_keys(settings):
        section = key.partition(".")[0]
        owner = OWNERS.get(key) or OWNERS.get(section, section)
        having = [setting for setting in settings if key in setting]
        options = {setting.get(owner) for setting in having}
        if key.endswith("._target_"):
            keys += needed_keys(having, [key], [key.removesuffix("._target_")])
        elif distinct([setting for setting in settings if setting.get(owner) in options], [key]) > 1:
            keys.append(key)
    return keys


def distinct(settings: Sequence[Keys], keys: Sequence[str]) -> int:
    """Count the combinations of values that these keys have."""
    return len({tuple(setting.get(key, ...) for key in keys) for setting in settings})


def describe(setting: Keys, keys: Iterable[str]) -> str:
    return " ".join(f"{key}={brief(setting[key])}" for key in keys if key in setting) or str(setting["head"])


def ordering(value: Any) -> tuple[int, Any]:
    """Sort numbers by size, then words, then what is absent."""
    if value is None:
        return 2, 0
    return (0, value) if isinstance(value, int | float) else (1, str(value))


def text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def brief(value: Any) -> str:
    """Format a value for a label. An absolute path shows only its end, since plots are shared."""
    if isinstance(value, str) and (path := PurePath(value)).is_absolute():
        return f"…/{path.name}#{fingerprint({'path': value})[:4]}"
    return text(value)
