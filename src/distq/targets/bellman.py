"""The plain target, and what every other provides."""

from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from distq.component import Component
from distq.heads.support import Bounds
from distq.replay.memory import Batch


class Bellman(Component):
    shapes_reward: ClassVar[bool] = False

    def reward(self, batch: Batch, next_action: Tensor, q: Callable[[Tensor], Tensor]) -> Tensor:
        """(member, batch). `q` gives the policy's scores (member, batch, action) of the target network's Z."""
        return batch.reward

    def reach(self, returns: Bounds) -> Bounds:
        """The range that a support must cover, given that of the real returns."""
        return returns
