"""Observations as rows of bytes, and actions in the agent's own terms, for any supported Gymnasium space."""

from functools import cached_property
from math import prod
from typing import Any, Literal, Self

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.wrappers import ClipAction
from pydantic import Field

from distq.component import Section
from distq.envs.parts import Channels, Part, categories, parts_of
from distq.errors import ConfigError

MOST_ACTIONS = 4096
FLOAT32_MAX = float(np.finfo(np.float32).max)
LARGE_IMAGE = 36  # pixels along its shorter side, which is the least that the Nature encoder takes

# An index, or for continuous actions a number from −1 to 1 for each dimension.
Action = Any
Kind = Literal["vector", "grid", "image", "continuous"]


class Spaces(Section):
    """An environment's observation and action spaces, as plain data that a checkpoint can hold."""

    parts: tuple[Part, ...]
    frame_stack: int
    action_shape: tuple[int, ...]
    action_dtype: str = "int64"
    action_counts: tuple[int, ...] = ()  # and `action_starts`: of each entry of a discrete action
    action_starts: tuple[int, ...] = ()
    action_low: tuple[float, ...] = ()  # and `action_high`: of each entry of a continuous one
    action_high: tuple[float, ...] = ()
    masked: bool = False  # whether each observation comes with its legal actions
    horizon: int | None = None  # the steps that the task lasts, if each observation comes with those left
    observation_space: dict[str, Any] = Field(default_factory=dict)  # for a user's encoder

    @classmethod
    def of(cls, env: gym.Env, frame_stack: int = 1, channels: Channels = "auto") -> Self:
        space = _bounded_action_space(env)
        return cls(
            **_box_actions(space) if isinstance(space, Box) else _discrete_actions(space),
            parts=tuple(parts_of(env.observation_space, channels)),
            frame_stack=frame_stack,
            action_shape=space.shape or (),
            action_dtype=str(space.dtype),
            observation_space=describe(env.observation_space),
        )

    @classmethod
    def between(cls, observation_space: gym.Space, action_space: gym.Space) -> Self:
        """Return the spaces of an agent that has no environment."""
        env: gym.Env = gym.Env()
        env.observation_space, env.action_space = observation_space, action_space
        return cls.of(env)

    @cached_property
    def is_continuous(self) -> bool:
        return bool(self.action_low)

    @cached_property
    def has_integer_actions(self) -> bool:
        return np.dtype(self.action_dtype).kind != "f"

    @cached_property
    def actions(self) -> int:
        """Return the length of a prediction's action axis, which is 1 for continuous actions."""
        return prod(self.action_counts)

    @property
    def kind(self) -> Kind:
        """Return the kind of task, which selects a recipe. An observation of several parts counts as its largest."""
        largest = max(self.parts, key=lambda part: part.size)
        if self.is_continuous:
            return "continuous"
        if not largest.is_image:
            return "vector"
        return "image" if min(largest.image_shape[:2]) >= LARGE_IMAGE else "grid"

    @property
    def extras(self) -> list[Part]:
        """Return the parts that a frame holds after the observation: any mask, and any steps left."""
        mask = [Part(path=("mask",), shape=(self.actions,), dtype="uint8")] if self.masked else []
        return [*mask, Part(path=("steps_left",), shape=(), dtype="float32")] if self.horizon else mask

    @property
    def frame_bytes(self) -> int:
        return sum(part.bytes for part in [*self.parts, *self.extras])

    @property
    def is_tabular(self) -> bool:
        """Return whether an observation is one state's number."""
        return len(self.parts) == 1 and len(self.parts[0].counts) == 1 and self.frame_stack == 1

    def fits(self, trained: "Spaces") -> bool:
        """Return whether an agent that was `trained` on those spaces can act in these."""
        by_bounds = {"dtype", "centre", "radius", "peak"}  # an agent keeps reading observations by its own
        details: Any = {"action_dtype": True, "observation_space": True, "parts": {"__all__": by_bounds}}
        return self.arranged_like(trained).model_dump(exclude=details) == trained.model_dump(exclude=details)

    def arranged_like(self, other: "Spaces", with_dtypes: bool = False) -> Self:
        """Return these spaces with their parts in the order of `other`'s, if both have the same ones."""
        parts = {part.path: part for part in self.parts}
        if parts.keys() != {part.path for part in other.parts}:
            return self
        if with_dtypes:
            parts = {part.path: parts[part.path].model_copy(update={"dtype": part.dtype}) for part in other.parts}
        return self.model_copy(update={"parts": tuple(parts[part.path] for part in other.parts)})

    def encode(self, observation: Any, mask: np.ndarray | None = None, steps_left: float = 0) -> np.ndarray:
        """Return one observation as a new row of bytes. Without a `mask`, every action is legal."""
        rows = [part.write(observation) for part in self.parts]
        if self.masked:
            rows.append(np.ones(self.actions, np.uint8) if mask is None else mask.view(np.uint8))
        if self.horizon:
            rows.append(np.array([steps_left], np.float32).view(np.uint8))
        return np.concatenate(rows) if len(rows) > 1 else rows[0]

    def action(self, action: Action) -> Any:
        """Return the agent's action in the environment's own space."""
        if self.is_continuous:
            low, high = np.array(self.action_low), np.array(self.action_high)
            env_action = np.clip(low + (np.array(action, np.float32) + 1.0) / 2 * (high - low), low, high)
            env_action = env_action.round() if self.has_integer_actions else env_action
        elif self.action_shape:
            env_action = np.add(np.unravel_index(action, self.action_counts), self.action_starts)
        else:
            return action + self.action_starts[0]
        return env_action.reshape(self.action_shape).astype(self.action_dtype)

    def from_action(self, env_action: Any) -> Action:
        """Return an action of the environment's own space in the agent's terms. This inverts `action`."""
        values = np.ravel(np.asarray(env_action, float))
        low = np.array(self.action_low or self.action_starts)
        high = np.array(self.action_high) if self.is_continuous else low + self.action_counts - 1
        fits = values.shape == low.shape and ((low - 1e-6 <= values) & (values <= high + 1e-6)).all()
        if not fits or not (self.is_continuous or (values == values.round()).all()):
            bounds = f"{low.tolist()} to {high.tolist()}"
            raise ConfigError(f"the action {env_action} is not in the action space, which is {bounds}")
        if self.is_continuous:
            return (2 * (values - low) / np.where(high > low, high - low, 1) - 1).tolist()
        return int(np.ravel_multi_index(tuple((values - low).astype(int)), self.action_counts))


def _discrete_actions(space: gym.Space) -> dict[str, Any]:
    if not isinstance(space, Discrete | MultiDiscrete | MultiBinary):
        raise ConfigError(
            f"its actions are {space}. distq takes Discrete, MultiDiscrete, MultiBinary and a bounded Box"
        )
    counts, starts = categories(space)
    if prod(counts) > MOST_ACTIONS:
        raise ConfigError(f"it has {prod(counts)} joint actions; the limit is {MOST_ACTIONS}")
    return {"action_counts": counts, "action_starts": starts}


def _box_actions(space: Box) -> dict[str, Any]:
    """Return a Box's action fields. Integers are discrete or, if too many, the rounded output of an actor."""
    low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
    counts = [int(count) for count in high - low + 1]
    if not np.issubdtype(space.dtype, np.floating) and prod(counts) <= MOST_ACTIONS:
        return {"action_counts": counts, "action_starts": low.astype(int).tolist()}
    return {"action_low": low.tolist(), "action_high": high.tolist()}


def _bounded_action_space(env: gym.Env) -> gym.Space:
    """Return the action space. `ClipAction` accepts any number, so the bounds that it clips to are used."""
    space = env.action_space
    if not isinstance(space, Box) or _is_bounded(space):
        return space
    if isinstance(env, ClipAction) or (isinstance(env, gym.Wrapper) and space == env.env.action_space):
        return _bounded_action_space(env.env)
    raise ConfigError(
        f"its actions are unbounded ({space}), and an actor needs their range. "
        f"Give the Box of {type(env).__name__} finite bounds"
    )


def _is_bounded(space: Box) -> bool:
    """Return whether the bounds are finite. Some spaces write "unbounded" as the largest float32."""
    return space.is_bounded() and bool((np.abs([space.low, space.high], dtype=float) < FLOAT32_MAX).all())


def describe(space: gym.Space) -> dict[str, Any]:
    """Return a space as plain data, so that a saved agent can build its encoder without the environment."""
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
    """Return the space that `describe` described."""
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
