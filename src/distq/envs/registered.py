"""Any environment in Gymnasium's registry, or any `gym.Env` class."""

import sys
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar

import ale_py
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, _find_spec, load_env_creator
from gymnasium.wrappers import TransformReward
from pydantic import Field

from distq.component import Count, Number, find_class
from distq.envs.base import Environment, importing, users_registrations
from distq.envs.instance import as_number
from distq.errors import ConfigError

gym.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Warning)  # or it prints a banner


class Registered(Environment):
    """`id` may be `module:Name-v0`, which imports the module that registers the environment, or `module:Class`."""

    key: ClassVar[str] = "id"
    self_contained: ClassVar[bool] = True  # for Gymnasium's own environments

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
        return TransformReward(env, lambda reward: as_number(reward, "reward") * self.reward_scale)

    def code(self) -> list[Any]:
        return [*super().code(), load_entry(self.id)[1]]

    def registrations(self) -> list[EnvSpec]:
        """Return the entries to send to a worker, which cannot import an id that names no module."""
        if ":" in self.id.removeprefix("__main__:"):
            return super().registrations()
        return [*(super().registrations() if self._is_gymnasiums else users_registrations()), load_entry(self.id)[0]]

    @property
    def is_self_contained(self) -> bool:
        spec, creator = load_entry(self.id)
        says_so = self._is_gymnasiums or getattr(creator, "__dict__", {}).get("self_contained") is True
        random_map = (spec.kwargs | self.kwargs).get("map_name", "") is None  # FrozenLake's constructor draws one
        return super().is_self_contained and says_so and not spec.additional_wrappers and not random_map

    @property
    def _is_gymnasiums(self) -> bool:
        return getattr(load_entry(self.id)[1], "__module__", "").startswith(("gymnasium.envs.", "ale_py."))

    def check_trainable(self) -> None:
        super().check_trainable()
        spec, creator = load_entry(self.id)
        kwargs = spec.kwargs | self.kwargs
        is_bare = not (spec.additional_wrappers or self.wrappers)
        if creator is ale_py.AtariEnv and kwargs.get("obs_type") != "ram" and is_bare:
            raise ConfigError(
                f"env.id={self.id} gives single raw frames, which show no motion. "
                f"Use env=atari env.game={kwargs['game']}, which preprocesses and stacks them"
            )


def load_entry(name: str) -> tuple[EnvSpec, Any]:
    """Return the registry's entry and what it calls."""
    with importing():
        spec = _spec(name)
        try:
            return spec, load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
        except gym.error.DependencyNotInstalled as error:
            if "MuJoCo" in str(error):
                raise ConfigError('MuJoCo is an optional extra: run `pip install "gymnasium[mujoco]"`') from error
            if "Box2D" not in str(error):
                raise
            raise ConfigError(
                "needs Box2D, which has no wheel for some machines, such as Linux on arm64. "
                "Build it with a C++ compiler: pip install swig && pip install box2d-py"
            ) from error


def _spec(name: str) -> EnvSpec:
    """Return the entry for an id. `module:Name` means that class, unless the module's package registered the name."""
    module, _, attribute = name.rpartition(":")
    try:
        spec = _find_spec(name)
    except gym.error.NameNotFound:
        if not hasattr(sys.modules.get(module), attribute):
            raise
        return EnvSpec(attribute, entry_point=find_class(name, gym.Env))  # type: ignore[arg-type]
    named: Any = getattr(sys.modules.get(module), attribute, None)
    if gym.Env not in getattr(named, "__mro__", ()):
        return spec
    entry: Any = getattr(spec.entry_point, "func", spec.entry_point)  # it may be a partial
    home = entry.partition(":")[0] if isinstance(entry, str) else entry.__module__
    if home.partition(".")[0] not in (module.partition(".")[0], named.__module__.partition(".")[0]):
        return EnvSpec(attribute, entry_point=named)
    is_redefined = repr(spec.entry_point) == repr(named)  # the registry may hold an earlier class of that name
    return replace(spec, entry_point=named) if is_redefined else spec
