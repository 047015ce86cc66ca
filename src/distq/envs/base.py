"""What every environment option provides."""

import traceback
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
from pydantic import Field

from distq.component import Component, Count, Switch
from distq.envs.isolated import Isolated
from distq.envs.masks import SOURCES, find_mask
from distq.envs.parts import Channels
from distq.envs.probe import Behaviour, probe
from distq.envs.random_play import time_limit
from distq.envs.reach import layers
from distq.envs.spaces import Spaces
from distq.envs.wrappers import Wrapper, wrapped
from distq.errors import BadInput, Impossible, NotFinite
from distq.maths.randomness import Stream, derive

_BEHAVIOURS: dict[tuple[type, str], Behaviour] = {}
_DECLARED: dict[tuple[type, str], Spaces] = {}


class Environment(Component):
    """Makes Gymnasium environments, and says how an agent learns from them.

    An environment whose `info` has a true `life_lost` gives that step a zero discount and plays on.
    """

    frame_stack: ClassVar[int] = 1
    clip_rewards: ClassVar[bool] = False
    compress_frames: ClassVar[bool] = False  # in the replay. It pays for large pictures with areas of one colour
    # An episode starts from a new seed once this many steps have passed since the last one.
    reseed_after: ClassVar[int] = 0
    # The key to blame when the environment cannot be made.
    key: ClassVar[str] = "name"

    num_envs: Count = Field(1, le=1024)
    wrappers: list[Wrapper] = Field(default_factory=list)
    outputs: tuple[str, ...] = ()  # the keys of its `kwargs` whose paths it writes to, which are not hashed
    action_mask: Switch = False
    channels: Channels = "auto"
    finite_horizon: bool = False

    @abstractmethod
    def make(self, render: bool = False) -> gym.Env:
        """A new environment. With `render`, its `render()` gives RGB arrays."""

    def creator(self) -> Any:
        """The class or function whose code makes the environment."""
        return type(self)

    @property
    def is_independent(self) -> bool:
        """Whether each copy is known to follow the API, and each episode to depend only on its seed and actions."""
        return type(self).make.__module__.startswith("distq.") and not self.wrappers

    @property
    def needs_own_process(self) -> bool:
        """Whether the copies of two jobs would disturb each other in one process."""
        behaviour = self.behaviour()
        return behaviour.conflict is not None or behaviour.shares_state

    def make_seeded(self, run_seed: int = 0, render: bool = False) -> gym.Env:
        """A new environment that is safe to play beside other code that draws random numbers."""
        return self.make(render) if self.is_independent else self._isolated(run_seed, render)

    def declared_spaces(self) -> Spaces:
        """Without masks and a horizon, which only playing can show."""
        if self._task not in _DECLARED:
            with self.explaining(), closing(self.make_seeded()) as env:
                _DECLARED[self._task] = Spaces.of(env, self.frame_stack, self.channels)
        return _DECLARED[self._task]

    def spaces(self) -> Spaces:
        with self.explaining(), closing(self.make_seeded()) as env:
            spaces = Spaces.of(env, self.frame_stack, self.channels)
            if self.channels in ("first", "last") and not any(part.is_image for part in spaces.parts):
                raise BadInput(f"env.channels={self.channels} leaves it no image of 3 × 3 pixels or more")
            masked = self._is_masked(env, spaces)
            horizon = time_limit(env) if self.finite_horizon else None
        return spaces.model_copy(update={"masked": masked, "horizon": horizon})

    def behaviour(self) -> Behaviour:
        """The first call in a process plays a user's environment for a moment, so no copy may be open then."""
        if (task := self._task) not in _BEHAVIOURS:
            with self.explaining():
                _BEHAVIOURS[task] = Behaviour() if self.is_independent else probe(self._isolated, task in _DECLARED)
        return _BEHAVIOURS[task]

    def check_trainable(self) -> None:
        if (conflict := self.behaviour().conflict) and self.num_envs > 1:
            raise Impossible(f"{self._label}: {conflict}. Use env.num_envs=1, or give each copy its own simulator")

    @property
    def _task(self) -> tuple[type, str]:
        """Equal for configs that make the same environment."""
        return type(self), repr(self.model_copy(update={"num_envs": 1, "outputs": ()}))

    @property
    def _label(self) -> str:
        return f"env.{self.key}={getattr(self, self.key)}"

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a failure of the environment into one line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            raise BadInput(f"{self._label}: {_cause(error)}") from error

    def _is_masked(self, env: gym.Env, spaces: Spaces) -> bool:
        if self.action_mask is False or (spaces.is_continuous and self.action_mask == "auto"):
            return False
        if not spaces.is_continuous and find_mask(*env.reset(seed=0), env) is not None:
            return True
        if self.action_mask is True:
            raise BadInput(f"env.action_mask=true needs discrete actions, and at each reset and step {SOURCES}")
        inner = [getattr(layer, "observation_space", None) for layer in layers(env)]
        if any(isinstance(space, gym.spaces.Dict) and "action_mask" in space.spaces for space in inner):
            raise BadInput(
                'a wrapper hides the observation\'s action_mask. Remove it, or give the mask in info["action_mask"] too'
            )
        return False

    def _isolated(self, run_seed: int = 0, render: bool = False) -> Isolated:
        seed = derive(run_seed, Stream.EPISODES)
        return Isolated.build(lambda: wrapped(self.make(render), self.wrappers), self.creator(), seed)


def _cause(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, BadInput | NotFinite | gym.error.Error):
        return text
    if isinstance(error, ModuleNotFoundError):
        return f"{text.partition('. ')[0]}. Install it, or add its folder to PYTHONPATH"
    if isinstance(error, FileNotFoundError):
        return f"{text.rstrip('.')}. A relative path is read from the current folder, {Path.cwd()}"
    frames = traceback.extract_tb(error.__traceback__)
    place = next((frame for frame in reversed(frames) if "-packages" not in frame.filename), frames[-1])
    return f"{type(error).__name__}: {text} ({Path(place.filename).name}, line {place.lineno}, in {place.name})"
