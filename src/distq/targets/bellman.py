"""The plain target, and what every other provides."""

from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from distq.component import Component
from distq.replay.memory import Batch


class Bellman(Component):
    shapes_reward: ClassVar[bool] = False

    def reward(self, batch: Batch, next_action: Tensor, q: Callable[[Tensor], Tensor]) -> Tensor:
        """(member, batch). `q` gives the target network's means (member, batch, action) for observations."""
        return batch.reward
