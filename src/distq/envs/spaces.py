"""Observations as rows of bytes and actions as indices, for any supported Gymnasium space."""

from collections.abc import Iterator
from functools import cached_property
from math import isfinite, prod
from typing import Any, Literal, Self

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from pydantic import Field
from torch import Tensor

from distq.component import Section
from distq.envs.description import describe
from distq.errors import BadInput, NotFinite

MOST_ACTIONS = 4096
_TORCH = {"uint8": torch.uint8, "int64": torch.int64, "float32": torch.float32}


class Part(Section):
    """One leaf of an observation, found by following `path` through tuples and dicts."""

    path: tuple[int | str, ...]
    shape: tuple[int, ...]
    dtype: Literal["uint8", "int64", "float32"]
    counts: tuple[int, ...] = ()  # of a categorical part: how many values each entry takes
    starts: tuple[int, ...] = ()
    centre: tuple[float, ...] = (0.0,)  # of a vector: what maps its bounded entries onto [−1, 1]
    radius: tuple[float, ...] = (1.0,)
    is_image: bool = False
    peak: float = 1.0  # of an image: its brightest value

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < self.shape[2] and self.shape[0] != self.shape[1]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """(height, width, channel)."""
        return (*self.shape[1:], self.shape[0]) if self.channels_first else (*self.shape, 1)[:3]

    @property
    def _name(self) -> str:
        return "the observation" + "".join(f"[{key!r}]" for key in self.path)

    def write(self, observation: Any) -> np.ndarray:
        try:
            for key in self.path:
                observation = observation[key]
            given = np.asarray(observation)
            values = given.astype(self.dtype)
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise BadInput(f"{self._name} does not match its space ({type(error).__name__}: {error})") from error
        if values.shape != self.shape:
            raise BadInput(f"{self._name} has shape {values.shape}, but its space has {self.shape}")
        if given.dtype != values.dtype and self.dtype != "float32" and given.dtype != bool and (values != given).any():
            raise BadInput(
                f"{self._name} holds {given[values != given][0]}, which its space's {self.dtype} cannot. "
                "Declare a float32 Box, or return whole numbers within the space"
            )
        if self.dtype == "float32" and not isfinite(values.sum(dtype=np.float64)):
            raise NotFinite("an observation is not finite")
        if self.counts:
            entries = zip(values.flat, self.starts, self.counts, strict=True)
            if not all(start <= value < start + count for value, start, count in entries):
                raise BadInput(f"{self._name} {values} is outside its space")
        return values.ravel().view(np.uint8)

    def read(self, data: Tensor) -> Tensor:
        """(..., byte) -> (..., `size`), in the part's own dtype."""
        return data.view(_TORCH[self.dtype])


class Spaces(Section):
    """An environment's observation and action spaces, as plain data that a checkpoint can hold."""

    parts: tuple[Part, ...]
    frame_stack: int
    action_counts: tuple[int, ...]
    action_starts: tuple[int, ...]
    action_shape: tuple[int, ...]
    action_dtype: str = "int64"
    observation_space: dict[str, Any] = Field(default_factory=dict)  # for a user's encoder

    @classmethod
    def of(cls, env: gym.Env, frame_stack: int = 1) -> Self:
        space = env.action_space
        if not isinstance(space, Discrete | MultiDiscrete | MultiBinary):
            kind = "continuous" if isinstance(space, Box) else "not supported"
            raise BadInput(f"its actions are {kind} ({space}); distq needs discrete actions")
        counts, starts = _categories(space)
        if prod(counts) > MOST_ACTIONS:
            raise BadInput(f"it has {prod(counts)} joint actions; the limit is {MOST_ACTIONS}")
        parts = tuple(_parts(env.observation_space, ()))
        shape = space.shape or ()
        return cls(
            parts=parts,
            frame_stack=frame_stack,
            action_counts=counts,
            action_starts=starts,
            action_shape=shape,
            action_dtype=str(space.dtype),
            observation_space=describe(env.observation_space),
        )

    @property
    def actions(self) -> int:
        return prod(self.action_counts)

    @cached_property
    def frame_bytes(self) -> int:
        return sum(part.bytes for part in self.parts)

    @property
    def is_tabular(self) -> bool:
        """Whether an observation is one state's number."""
        return len(self.parts) == 1 and len(self.parts[0].counts) == 1 and self.frame_stack == 1

    def fits(self, trained: "Spaces") -> bool:
        """Whether an agent that was `trained` on those spaces can act in these."""
        details = {"action_dtype", "observation_space"}
        return self.model_dump(exclude=details) == trained.model_dump(exclude=details)

    def encode(self, observation: Any) -> np.ndarray:
        """One observation as a new row of bytes."""
        if len(self.parts) == 1:
            return self.parts[0].write(observation)
        return np.concatenate([part.write(observation) for part in self.parts])

    def action(self, index: int) -> Any:
        """The action with this index, in the environment's own space."""
        if not self.action_shape:
            return index + self.action_starts[0]
        digits = np.add(np.unravel_index(index, self.action_counts), self.action_starts)
        return digits.reshape(self.action_shape).astype(self.action_dtype)


def _categories(space: Discrete | MultiDiscrete | MultiBinary) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if isinstance(space, MultiBinary):
        return (2,) * prod(space.shape), (0,) * prod(space.shape)
    counts = space.n if isinstance(space, Discrete) else space.nvec
    return tuple(np.ravel(counts).tolist()), tuple(np.ravel(space.start).tolist())


def _parts(space: gym.Space, path: tuple[int | str, ...]) -> Iterator[Part]:
    if isinstance(space, Dict | Tuple):
        children = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
        for key, child in children:
            yield from _parts(child, (*path, key))
    elif isinstance(space, Discrete | MultiDiscrete):
        counts, starts = _categories(space)
        yield Part(path=path, shape=space.shape or (), dtype="int64", counts=counts, starts=starts)
    elif isinstance(space, MultiBinary):
        yield from _parts(Box(0, 1, space.shape, np.uint8), path)
    elif isinstance(space, Box):
        yield _box(space, path)
    else:
        raise BadInput(f"its observations hold a {type(space).__name__} space, which distq cannot encode")


def _box(space: Box, path: tuple[int | str, ...]) -> Part:
    dtype: Literal["uint8", "float32"] = "uint8" if space.dtype in (np.uint8, np.bool_) else "float32"
    part = Part(path=path, shape=space.shape, dtype=dtype)
    low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
    bounded = (low > -1e6) & (high < 1e6) & (low < high)  # some spaces write "unbounded" as a huge number
    pictured = len(space.shape) == 3 or (len(space.shape) == 2 and dtype == "uint8")
    if pictured and min(part.image_shape[:2]) >= 3:
        peak = float(max(high.max(), -low.min())) if bounded.all() else 1.0
        return part.model_copy(update={"is_image": True, "peak": peak})
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    scales = {"centre": tuple(((high + low) / 2).tolist()), "radius": tuple(((high - low) / 2).tolist())}
    return part.model_copy(update=scales)
