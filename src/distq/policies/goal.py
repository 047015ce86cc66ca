"""Reaching a given return."""

from collections.abc import Callable

import torch
from torch import Tensor

from distq.component import Number
from distq.policies.utility import Utility

SLACK = 0.02  # of the atoms' range. A learned atom lies on either side of a return that just reaches the goal
MEAN_WEIGHT = 0.01  # breaks ties, as when the goal is sure or out of reach


class Goal(Utility):
    """Maximises the probability that the return is at least `goal`."""

    capturable = True

    goal: Number

    def utility(self, surplus: Tensor) -> Tensor:
        atoms = surplus.detach().flatten(1)
        relative = surplus / (atoms.amax(1) - atoms.amin(1) + 1e-30)[:, None, None]
        return torch.sigmoid(4 * (relative / SLACK + 1)) + MEAN_WEIGHT * relative  # a step that an actor can climb

    def first_threshold(self, expected_utility: Callable[[Tensor], Tensor], low: Tensor, high: Tensor) -> Tensor:
        return torch.full_like(low[:, 0], self.goal)
