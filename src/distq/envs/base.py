"""What every environment option provides."""

from abc import abstractmethod
from contextlib import closing
from typing import ClassVar

import gymnasium as gym

from distq.component import Component, Count
from distq.envs.spaces import Spaces
from distq.errors import BadInput


class Environment(Component):
    """Makes Gymnasium environments, and says how an agent learns from them.

    An environment whose `info` has a true `life_lost` gives that step a zero discount and plays on.
    """

    frame_stack: ClassVar[int] = 1
    clip_rewards: ClassVar[bool] = False
    # An episode starts from a new seed once this many steps have passed since the last one.
    reseed_after: ClassVar[int] = 0
    # The key to blame when the environment cannot be made.
    key: ClassVar[str] = "name"

    num_envs: Count = 1

    @abstractmethod
    def make(self, render: bool = False) -> gym.Env:
        """A new environment. With `render`, its `render()` gives RGB arrays."""

    def spaces(self) -> Spaces:
        try:
            with closing(self.make()) as env:
                return Spaces.of(env, self.frame_stack)
        except Exception as error:
            kind = "" if isinstance(error, BadInput | gym.error.Error) else f"{type(error).__name__}: "
            raise BadInput(f"env.{self.key}={getattr(self, self.key)}: {kind}{error}") from error
