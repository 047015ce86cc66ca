"""Proportional prioritized replay (Schaul et al. 2016)."""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from distq.component import Count, Proportion
from distq.replay.buffer import ReplayBuffer
from distq.replay.sum_tree import SumTree
from distq.replay.uniform import Replay, Sampler

SMALLEST, LARGEST = 1e-6, 1e30


class Prioritized(Replay):
    """Samples by priority to the power `alpha`. The correction rises from `beta` to 1 over `beta_steps`."""

    uses_priorities: ClassVar[bool] = True

    alpha: Proportion = 0.5
    beta: Proportion = 1.0
    beta_steps: Count
    priority: Literal["error", "loss"] = "error"

    @property
    def ranks_by_loss(self) -> bool:
        return self.priority == "loss"

    def sampler(self, buffer: ReplayBuffer, seed: int) -> Sampler:
        return PrioritizedSampler(self, buffer, seed)


class PrioritizedSampler(Sampler):
    """A transition enters the tree only once its n steps are complete, so every draw is valid."""

    def __init__(self, replay: Prioritized, buffer: ReplayBuffer, seed: int) -> None:
        super().__init__(buffer, seed)
        self.replay, self.tree, self.highest = replay, SumTree(buffer.capacity), 1.0
        self.oldest = self.admitted = 0  # the tree holds the transitions from the one up to the other

    def choose(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._follow_buffer()
        size, oldest = len(uniform), self.buffer.oldest
        self.slots = self.tree.find((np.arange(size) + uniform) / size)
        progress = min(1, self.buffer.steps / self.replay.beta_steps)
        beta = self.replay.beta + (1 - self.replay.beta) * progress
        priority = self.tree.leaves[self.slots]
        return oldest + (self.slots - oldest) % self.buffer.capacity, (priority.min() / priority) ** beta

    def prioritize(self, priority: Tensor) -> None:
        # A NaN must not break the tree before the check of the loss names the cause.
        finite = np.fmin(np.fmax(priority.cpu().numpy().astype(float), SMALLEST), LARGEST)
        weights = finite**self.replay.alpha
        self.tree.set(self.slots, weights)
        self.highest = max(self.highest, float(weights.max()))

    def state_dict(self) -> dict[str, Any]:
        priorities = torch.tensor(self.tree.leaves[: self.admitted])
        tree_state = {
            "priorities": priorities,
            "highest": self.highest,
            "oldest": self.oldest,
            "admitted": self.admitted,
        }
        return super().state_dict() | tree_state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.tree.load(state["priorities"].numpy())
        self.highest, self.oldest, self.admitted = state["highest"], state["oldest"], state["admitted"]

    def _follow_buffer(self) -> None:
        """Drop what the buffer has overwritten, and admit what it has completed at the highest priority."""
        buffer = self.buffer
        self.tree.set(np.arange(self.oldest, min(buffer.oldest, self.admitted)) % buffer.capacity, 0.0)
        self.tree.set(np.arange(max(self.admitted, buffer.oldest), buffer.complete) % buffer.capacity, self.highest)
        self.oldest, self.admitted = buffer.oldest, buffer.complete
