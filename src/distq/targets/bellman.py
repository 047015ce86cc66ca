"""The plain target, and what every other provides."""

from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from distq.component import Component
from distq.envs.observations import Observation
from distq.heads.support import Bounds
from distq.replay.batch import Batch


class Bellman(Component):
    capturable = True
    shapes_reward: ClassVar[bool] = False

    def reward(self, batch: Batch, next_action: Tensor, q: Callable[[Observation], Tensor]) -> Tensor:
        """Return the target's reward (batch,). `q` gives the policy's scores (batch, action) of the target's Z."""
        return batch.reward

    def reach(self, returns: Bounds) -> Bounds:
        """Return the range that a support must cover, given that of the real returns."""
        return returns
