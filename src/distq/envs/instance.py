"""One copy of an environment in play, in the terms that an agent learns in."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import isfinite, nan
from typing import TYPE_CHECKING, Any, NamedTuple
from zlib import crc32

import gymnasium as gym
import numpy as np

from distq.envs.masks import SOURCES, find_mask, legal_actions
from distq.envs.spaces import FLOAT32_MAX, Action, Spaces
from distq.errors import ConfigError, NotFinite

if TYPE_CHECKING:
    from distq.envs.base import Environment


class Start(NamedTuple):
    """The first state of an episode."""

    frame: np.ndarray
    legal: np.ndarray | None  # a flag for each action, if masks bind
    score: float = 0.0


class Step(NamedTuple):
    frame: np.ndarray
    legal: np.ndarray | None
    reward: float  # as it is learned from: clipped, where the environment asks for that
    terminal: bool  # whether what follows has no value: after a terminal state, a lost life or a finite horizon
    done: bool  # whether the episode is over
    score: float  # the sum of the episode's raw rewards so far
    length: int
    info: dict[str, float] | None = None  # the entries that `log.info` names, at an episode's end
    start: Start | None = None  # of the next episode, if the copy was reset at once

    def checksum(self, earlier: int) -> int:
        return crc32(self.frame.data, crc32(self.score.hex().encode(), earlier))

    def __reduce__(self) -> tuple[Any, ...]:
        """Send the frame as bytes. Pickling an array takes longer than a fast simulator's step."""
        return _unpickle_step, (self.frame.tobytes(), *self[1:])


def _unpickle_step(frame: bytes, *others: Any) -> Step:
    return Step(np.frombuffer(bytearray(frame), np.uint8), *others)


class Instance:
    """It runs beside the environment, in a worker or in this process, and returns only plain data."""

    def __init__(self, environment: "Environment") -> None:
        self.modules = set(sys.modules)  # those that were loaded before it
        self.environment, self.is_open = environment, False
        self.is_trusted = environment.is_self_contained
        self.score, self.length = 0.0, 0
        self.legal: np.ndarray | None = None
        self.mask_varies = False  # whether the mask has changed in this episode

    def open(self, seed: int, spaces: Spaces | None, render: bool = False, info_keys: Sequence[str] = ()) -> None:
        """Make the environment. Copies with one `seed` draw the same in their constructors, such as the same maze."""
        if not self.is_trusted:
            seed_globals(seed)
            gym.Env._np_random = np.random.default_rng(seed)  # what `self.np_random` is before the first reset
        try:
            self.env = self.environment.make_wrapped(render)
            self.is_open, self.info_keys = True, info_keys
        finally:
            gym.Env._np_random = None
        self.spaces = spaces or Spaces.of(self.env, self.environment.frame_stack, self.environment.channels)

    def reset(self, seed: int | None) -> Start:
        if seed is not None and not self.is_trusted:
            seed_globals(seed)
            bare = self.env.unwrapped
            gym.Env.reset(bare, seed=seed)  # many forget to call super().reset(seed=seed)
            bare.action_space.seed(crc32(b"actions", seed))
            bare.observation_space.seed(crc32(b"observations", seed))
        self.score, self.length, self.legal, self.mask_varies = 0.0, 0, None, False
        self._observe(*self.env.reset(seed=seed))
        return Start(self.frame, self.legal)

    def step(self, action: Action) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(self.spaces.action(action))
        reward = as_number(reward, "reward")
        if not isfinite(reward) or abs(reward) > FLOAT32_MAX:
            raise NotFinite(f"a reward is not finite in float32 ({reward})")
        self.score += reward
        self.length += 1
        terminated = terminated is not None and bool(as_number(terminated, "terminated"))
        truncated = truncated is not None and bool(as_number(truncated, "truncated"))
        done = terminated or truncated
        life_lost = isinstance(info, dict) and info.get("life_lost")
        terminal = bool(terminated or life_lost or (truncated and self.spaces.horizon))
        self._observe(observation, info, done, terminal)
        if self.environment.clip_rewards:
            reward = max(-1.0, min(1.0, reward))
        logged = self.logged_info(required=True) if done else None
        return Step(self.frame, self.legal, reward, terminal, done, self.score, self.length, logged)

    def step_or_reset(self, action: Action, seed: int | None) -> Step:
        """Take a step. If that ends the episode, keep its last frame and start the next one from `seed`."""
        step = self.step(action)
        return step._replace(start=self.reset(seed)) if step.done else step

    def logged_info(self, required: bool = False) -> dict[str, float]:
        """Return the entries of the latest `info` that `log.info` names. A missing one is NaN, unless `required`."""
        for key in self.info_keys:
            if required and key not in self.info:
                raise ConfigError(f"log.info: an episode's last info has no {key}. It has {list(self.info)}")
        return {key: as_number(self.info.get(key, nan), f"info[{key!r}]") for key in self.info_keys}

    def render(self) -> np.ndarray:
        if "rgb_array" not in self.env.metadata.get("render_modes", ()):
            raise ConfigError('the environment\'s metadata["render_modes"] has no "rgb_array"')
        pixels = np.asarray(screen := self.env.render())
        if pixels.ndim not in (2, 3):
            raise ConfigError(f"render() gave {screen!r:.20}, and not an array (height, width, 3)")
        is_unit = pixels.dtype.kind in "fb" and pixels.max() <= 1
        return (255 * pixels if is_unit else pixels).astype(np.uint8)

    def apply(self, function: Callable[..., Any], *args: Any) -> Any:
        """Run a function where the environment is. A worker imports its module."""
        return function(self, *args)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.env.close()

    def _observe(self, observation: Any, info: Any, done: bool = False, terminal: bool = False) -> None:
        spaces = self.spaces
        self.info = info if isinstance(info, dict) else {}
        if spaces.masked:
            legal = self._legal(find_mask(observation, info, self.env), done)
            if legal is not None:
                self.mask_varies |= self.legal is not None and not np.array_equal(legal, self.legal)
                self.legal = legal
            elif self.mask_varies and not terminal:
                return  # No action is known to be legal here, so the target bootstraps from the state before.
        elif "action_mask" in self.info and self.environment.action_mask and not spaces.is_continuous:
            raise ConfigError('step() gives info["action_mask"], so reset() must too. Or set env.action_mask=false')
        if spaces.horizon and self.length >= spaces.horizon and not done:
            raise ConfigError(f"env.finite_horizon: an episode outlasts {spaces.horizon} steps. Give env.time_limit")
        self.frame = spaces.encode(observation, self.legal, (spaces.horizon or 0) - self.length)

    def _legal(self, mask: Any, done: bool) -> np.ndarray | None:
        """Return the legal actions, or None at an episode's end if the mask is missing or invalid, as it often is."""
        try:
            if mask is None:
                raise ConfigError(
                    f"the action mask is missing at step {self.length}. Each reset and step needs {SOURCES}"
                )
            return legal_actions(mask, self.spaces.action_counts)
        except ConfigError:
            if done:
                return None
            raise


class InProcess:
    """An instance in this process, behind a worker's interface. A call runs when it is received."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.generators = None if instance.is_trusted else _generator_states()

    def send(self, method: str, *args: Any) -> None:
        self.method, self.args = getattr(self.instance, method), args
        # An emulator with a thread of its own may begin now, unless a wrapper could change the action.
        if self.generators is None and method in ("step", "step_or_reset") and hasattr(self.instance.env, "start_step"):
            self.instance.env.start_step(self.instance.spaces.action(args[0]))

    def receive(self) -> Any:
        if self.generators is None:
            return self.method(*self.args)
        with preserving_globals():  # the copy has its own draws, as it would in a worker
            _restore_generators(self.generators)
            result = self.method(*self.args)
            self.generators = _generator_states()
        return result

    def call(self, method: str, *args: Any) -> Any:
        self.send(method, *args)
        return self.receive()

    def hang_up(self) -> None:
        """Do nothing, since there is no process to notify before `close`."""

    def close(self) -> None:
        self.call("close")


def as_number(value: Any, name: str) -> float:
    """Convert a number or a flag from `step()`, which may come inside an array, a tensor or a list."""
    if isinstance(value, float | int):
        return float(value)
    try:
        return float(value.item() if hasattr(value, "item") else np.asarray(value).item())
    except (TypeError, ValueError, RuntimeError):
        raise ConfigError(f"step() gave {value!r:.60} as `{name}`. Return one value, such as 0.0 or False") from None


def layers(env: gym.Env) -> list[gym.Env]:
    """Return the wrappers from the outside in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def seed_globals(seed: int) -> None:
    """Seed the global generators, each differently, since one seed gives NumPy and PyTorch the same bits."""
    random.seed(crc32(b"random", seed))
    np.random.seed(crc32(b"numpy.random", seed))
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(crc32(b"torch", seed))


@contextmanager
def preserving_globals() -> Iterator[None]:
    states = _generator_states()
    try:
        yield
    finally:
        _restore_generators(states)


def _generator_states() -> tuple[Any, Any, Any]:
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(), torch and torch.get_rng_state()


def _restore_generators(states: tuple[Any, Any, Any]) -> None:
    python_state, numpy_state, torch_state = states
    random.setstate(python_state)
    np.random.set_state(numpy_state)
    if torch_state is not None:
        sys.modules["torch"].set_rng_state(torch_state)
