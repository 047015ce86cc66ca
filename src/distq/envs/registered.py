"""Any environment in Gymnasium's registry."""

from typing import Any, ClassVar

import ale_py
import gymnasium as gym
from gymnasium.wrappers import TransformReward
from pydantic import Field

from distq.component import Count, Number
from distq.envs.base import Environment

gym.register_envs(ale_py)


class Registered(Environment):
    """`id` may be `module:Name-v0`, which imports the module that registers the environment."""

    key: ClassVar[str] = "id"

    id: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    time_limit: Count | None = None
    reward_scale: Number = 1.0

    def make(self, render: bool = False) -> gym.Env:
        kwargs = {**self.kwargs, "render_mode": "rgb_array"} if render else self.kwargs
        env = gym.make(self.id, max_episode_steps=self.time_limit, disable_env_checker=True, **kwargs)
        if self.reward_scale == 1:
            return env
        return TransformReward(env, lambda reward: float(reward) * self.reward_scale)
