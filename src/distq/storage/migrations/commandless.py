"""Matching a command to a folder of format 1 or 2, which stored none."""

from collections.abc import Collection
from typing import Any

# By group: each option that was renamed, and the name that its stored runs have after their migration.
RENAMED_OPTIONS: dict[str, dict[str, str]] = {"policy": {"cvar": "step_cvar"}}
PICKED_BY_STUDIES = ("env", "head", "projection", "policy", "target", "replay")

Values = dict[str, Any]  # a config by dotted key


def matches(stored: Values, today: Values, keys: Collection[str]) -> bool:
    """Return True if each of `keys` that the user sets has the value that the job stored.

    A key that is a group's name stands for the choice of its option. The option's other keys are defaults.
    """
    keys = {*keys, *PICKED_BY_STUDIES} if "experiment" in keys else keys
    return all(_is_same(stored, today, key) for key in keys)


def _is_same(stored: Values, today: Values, key: str) -> bool:
    if key == "support":
        return _support_option(stored) == _support_option(today)
    if key == "env" and not matches(stored, today, ["env.id", "env.game"]):
        return False
    if name := today.get(f"{key}.name"):
        return stored.get(f"{key}.name") in (name, RENAMED_OPTIONS.get(key, {}).get(name, name))
    return stored.get(key) == today.get(key)


def _support_option(values: Values) -> tuple[bool, ...]:
    """Return marks that tell the options of `support` apart, since those have no name."""
    low, high = values.get("support.v_min"), values.get("support.v_max")
    is_symmetric = high is not None and low == -high
    return low is None, high is None, is_symmetric, values.get("support.spacing") == "symlog"
