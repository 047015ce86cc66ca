"""The conditions of `--where` and `--baseline`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from distq.analysis.naming import (
    Keys,
    is_task_key,
    text,
)
from distq.analysis.reports.frames import KEYS
from distq.errors import ConfigError, nearest


class Condition(NamedTuple):
    """A condition is typed as `KEY=VALUE`, `KEY=VALUE,VALUE` or `KEY!=VALUE`."""

    key: str
    values: str
    negated: bool

    @classmethod
    def parse(cls, flag: str, typed: str, runs: pd.DataFrame) -> "Condition":
        key, equals, values = re.sub(r"[−–](?=\.?\d)", "-", typed).partition("=")  # as pasted from a document
        if not equals:
            raise ConfigError(f"{flag} {typed}: write KEY=VALUE, as in {flag} head=qr")
        name, all_keys = key.removesuffix("!").strip(), {"seed"}.union(*runs[KEYS])
        if name not in all_keys:
            hint = nearest(name, [key for key in all_keys if key.endswith(f".{name}")], 0) or nearest(name, all_keys)
            raise ConfigError(f"{flag} {typed}: no run has the key {name}.{hint}")
        return cls(name, values, key.endswith("!"))

    def holds(self, keys: Keys) -> bool:
        wanted = [self.values, *self.values.split(",")]
        return self.key in keys and any(_equal(keys[self.key], typed) for typed in wanted) != self.negated


def select_runs(runs: pd.DataFrame, where: Sequence[str]) -> pd.DataFrame:
    """Return the runs that meet every condition. An agent that has no use for a key stands for all its values."""
    for typed in where:
        condition = Condition.parse("--where", typed, runs)
        keys = [keys | {"seed": seed} for keys, seed in zip(runs[KEYS], runs["seed"], strict=True)]
        fits, lacks = np.array([[condition.holds(run), condition.key not in run] for run in keys]).T
        stays = lacks & (condition.negated or not is_task_key(condition.key))
        if not fits.any() and not (condition.negated and stays.any()):
            present = ", ".join(sorted({text(run[condition.key]) for run in keys if condition.key in run}))
            raise ConfigError(f"--where {typed}: no run fits. {condition.key} is {present}")
        runs = runs[fits | stays]
    return runs


def _equal(value: Any, typed: str) -> bool:
    if isinstance(value, int | float) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(typed) == value
    return text(value).replace(" ", "").lower() == typed.replace(" ", "").lower()
