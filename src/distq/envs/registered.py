"""Any environment in Gymnasium's registry, or any `gym.Env` class."""

import sys
from copy import deepcopy
from functools import cache
from typing import Any, ClassVar

import ale_py
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, _find_spec, load_env_creator
from gymnasium.wrappers import TransformReward
from pydantic import Field

from distq.component import Count, Number, find_class
from distq.envs.api import number
from distq.envs.base import Environment
from distq.envs.generators import Generators
from distq.errors import BadInput

gym.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Warning)  # or it prints a banner


class Registered(Environment):
    """`id` may be `module:Name-v0`, which imports the module that registers the environment, or `module:Class`."""

    key: ClassVar[str] = "id"

    id: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    time_limit: Count | None = None
    reward_scale: Number = 1.0

    def make(self, render: bool = False) -> gym.Env:
        # A copy, since an environment may change a list that it is given.
        kwargs = deepcopy(self.kwargs) | ({"render_mode": "rgb_array"} if render else {})
        spec, _ = load_entry(self.id)
        env = gym.make(spec, max_episode_steps=self.time_limit, disable_env_checker=True, **kwargs)
        if self.reward_scale == 1:
            return env
        return TransformReward(env, lambda reward: number(reward, "reward") * self.reward_scale)

    def creator(self) -> Any:
        return load_entry(self.id)[1]

    @property
    def is_independent(self) -> bool:
        spec, creator = load_entry(self.id)
        own = getattr(creator, "__module__", "").startswith(("gymnasium.envs.", "ale_py."))
        random_map = (spec.kwargs | self.kwargs).get("map_name", "") is None  # FrozenLake's constructor draws one
        return super().is_independent and own and not spec.additional_wrappers and not random_map

    def check_trainable(self) -> None:
        super().check_trainable()
        spec, creator = load_entry(self.id)
        kwargs = spec.kwargs | self.kwargs
        is_bare = not (spec.additional_wrappers or self.wrappers)
        if creator is ale_py.AtariEnv and kwargs.get("obs_type") != "ram" and is_bare:
            raise BadInput(
                f"env.id={self.id} gives single raw frames, which show no motion. "
                f"Use env=atari env.game={kwargs['game']}, which preprocesses and stacks them"
            )


@cache
def load_entry(name: str) -> tuple[EnvSpec, Any]:
    """The registry's entry and what it calls. What their modules draw on import is the same in every process."""
    with Generators().building(seed=0):
        spec = _spec(name)
        try:
            return spec, load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
        except gym.error.DependencyNotInstalled as error:
            if "MuJoCo" in str(error):
                raise BadInput('MuJoCo is an optional extra: run `pip install "gymnasium[mujoco]"`') from error
            if "Box2D" not in str(error):
                raise
            raise BadInput(
                "needs Box2D, which has no wheel for some machines, such as Linux on arm64. "
                "Build it with a C++ compiler: pip install swig && pip install box2d-py"
            ) from error


def _spec(name: str) -> EnvSpec:
    try:
        return _find_spec(name)
    except gym.error.NameNotFound:
        module, _, attribute = name.rpartition(":")
        if not hasattr(sys.modules.get(module), attribute):
            raise
        return EnvSpec(attribute, entry_point=find_class(name, gym.Env))  # type: ignore[arg-type]
