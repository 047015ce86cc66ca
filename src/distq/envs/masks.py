"""Action masks: where an environment gives them, and which actions they allow."""

from collections.abc import Mapping
from functools import reduce
from math import prod
from typing import Any

import gymnasium as gym
import numpy as np

from distq.errors import ConfigError

SOURCES = 'info["action_mask"], an action_mask entry of the observation, or action_masks()'


def find_mask(observation: Any, info: Any = None, env: gym.Env | None = None) -> Any:
    """Return the mask as the environment gives it, from the first of `SOURCES` that has one, or None."""
    for source in (info, observation):
        if isinstance(source, Mapping) and source.get("action_mask") is not None:
            return source["action_mask"]
    if env is not None and env.has_wrapper_attr("action_masks"):
        method = env.get_wrapper_attr("action_masks")
        return method() if callable(method) else method
    return None


def legal_actions(mask: Any, counts: tuple[int, ...]) -> np.ndarray:
    """Return a flag for each joint action. Each entry of an action may have its own mask, joined or in a tuple."""
    flags = _flatten(mask, counts)
    if flags.size not in (sum(counts), prod(counts)) or not ((flags == 0) | (flags == 1)).all():
        raise ConfigError(
            f"an action mask must be {sum(counts)} flags, with 1 for legal and 0 for illegal, and not {mask!r:.80}. "
            "If every action is legal, and this is no mask, set env.action_mask=false"
        )
    if len(counts) > 1 and flags.size == sum(counts):
        flags = reduce(np.multiply.outer, np.split(flags, np.cumsum(counts)[:-1])).ravel()
    if not flags.any():
        raise ConfigError("the action mask allows no action. End the episode there, or allow one that does nothing")
    return flags.astype(bool)


def _flatten(mask: Any, counts: tuple[int, ...]) -> np.ndarray:
    """Return the mask as one row. A frame stack puts an axis before it, along which the newest mask is the last."""
    if isinstance(mask, tuple) and len(mask) == len(counts):
        return np.concatenate([_flatten(entry, (count,)) for entry, count in zip(mask, counts, strict=True)])
    try:
        flags = np.asarray(mask)
    except ValueError:  # a list of unequal lists
        return np.concatenate([np.ravel(entry) for entry in mask])
    is_joint = flags.shape[-len(counts) :] == counts
    sizes = [prod(counts)] if is_joint else [sum(counts), prod(counts)]
    for axis in reversed(range(flags.ndim)):
        if (size := prod(flags.shape[axis:])) in sizes:
            return flags.reshape(-1, size)[-1]
    return flags.ravel()


def random_action(uniform: float, actions: int, legal: np.ndarray | None) -> int:
    """Return a legal action, each with the same probability, given a `uniform` draw from [0, 1)."""
    if legal is None:
        return int(uniform * actions)
    choices = np.flatnonzero(legal)
    return int(choices[int(uniform * len(choices))])
