"""Gymnasium's API as users write it: what can be read only one way is accepted, and the rest is explained."""

import re
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from distq.envs.reach import layers
from distq.errors import BadInput


def number(value: Any, what: str) -> float:
    """A number or a flag from `step()`, which may come inside an array or a list."""
    if isinstance(value, float | int):
        return float(value)
    try:
        return float(value.item() if hasattr(value, "item") else np.asarray(value).item())
    except (TypeError, ValueError, RuntimeError):
        raise BadInput(f"step() gave {value!r:.60} as `{what}`. Return one value, such as 0.0 or False") from None


def explain(env: gym.Env, action: Any, error: Exception) -> str | None:
    """How `env` breaks the API, if that is behind `error`. Wrappers hide the cause, so each layer is tried in turn."""
    if re.search(r"reset\(\) got an unexpected keyword argument '(seed|options)'", str(error)):
        return "reset() must take a seed and options: write `def reset(self, *, seed=None, options=None)`"
    for layer in layers(env):
        with suppress(Exception):
            start = layer.reset(seed=0)
            if not (isinstance(start, tuple) and len(start) == 2 and isinstance(start[1], dict | None)):
                return "reset() must return the observation and a dict: end it with `return observation, {}`"
            step = layer.step(action)
            if isinstance(step, tuple | list) and len(step) == 5:
                return None
            return "step() must return five values: end it with `return observation, reward, terminated, truncated, {}`"
    return None
