"""A Gymnasium space as plain data, so that a saved agent can build its encoder without the environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple


def describe(space: gym.Space) -> dict[str, Any]:
    if isinstance(space, Dict):
        return {"kind": "Dict", "spaces": {key: describe(child) for key, child in space.spaces.items()}}
    if isinstance(space, Tuple):
        return {"kind": "Tuple", "spaces": [describe(child) for child in space.spaces]}
    if isinstance(space, Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, MultiDiscrete):
        return {"kind": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    assert isinstance(space, Box)
    low, high = (
        bound.flat[0].item() if len(np.unique(bound)) == 1 else bound.tolist() for bound in (space.low, space.high)
    )
    return {"kind": "Box", "low": low, "high": high, "shape": list(space.shape), "dtype": str(space.dtype)}


def rebuild(description: dict[str, Any]) -> gym.Space:
    match description:
        case {"kind": "Dict", "spaces": children}:
            return Dict([(key, rebuild(child)) for key, child in children.items()])
        case {"kind": "Tuple", "spaces": children}:
            return Tuple(map(rebuild, children))
        case {"kind": "Discrete", "n": n, "start": start}:
            return Discrete(n, start=start)
        case {"kind": "MultiDiscrete", "nvec": nvec, "start": start}:
            return MultiDiscrete(nvec, start=start)
        case {"kind": "MultiBinary", "n": n}:
            return MultiBinary(n)
    shape, dtype = description["shape"], description["dtype"]
    return Box(np.full(shape, description["low"], dtype), np.full(shape, description["high"], dtype), dtype=dtype)
