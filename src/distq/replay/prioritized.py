"""Proportional prioritized replay (Schaul et al. 2016)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from distq.component import Count, Share
from distq.replay.memory import Memory
from distq.replay.sum_tree import SumTree
from distq.replay.uniform import Replay, Sampler

SMALLEST, LARGEST = 1e-6, 1e30


class Prioritized(Replay):
    """Samples by priority to the power `alpha`. The correction rises from `beta` to 1 over `beta_steps`."""

    alpha: Share = 0.5
    beta: Share = 0.4
    beta_steps: Count

    def sampler(self, memory: Memory, seeds: Sequence[int]) -> Sampler:
        return PrioritizedSampler(self, memory, seeds)


class PrioritizedSampler(Sampler):
    """A transition enters the tree only once its n steps are complete, so every draw is valid."""

    uses_priorities = True

    def __init__(self, replay: Prioritized, memory: Memory, seeds: Sequence[int]) -> None:
        super().__init__(memory, seeds)
        self.replay, self.tree = replay, SumTree(len(seeds), memory.capacity)
        self.highest = np.ones(len(seeds))
        # The tree holds each member's transitions from `oldest` up to `admitted`.
        self.oldest, self.admitted = np.zeros(len(seeds), np.int64), 0
        self.members = np.arange(len(seeds))[:, None]

    def choose(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._follow_memory()
        size, oldest = uniform.shape[1], self.memory.oldest[:, None]
        self.slots = self.tree.find((np.arange(size) + uniform) / size)
        progress = min(1, self.memory.steps / self.replay.beta_steps)
        beta = self.replay.beta + (1 - self.replay.beta) * progress
        priority = self.tree.leaves[self.members, self.slots]
        weight = (priority.min(1, keepdims=True) / priority) ** beta
        return oldest + (self.slots - oldest) % self.memory.capacity, weight

    def prioritize(self, priority: Tensor) -> None:
        # A diverged member's NaN must not break the tree that the others' draws go through.
        finite = np.nan_to_num(priority.cpu().numpy().astype(float)).clip(SMALLEST, LARGEST)
        weights = finite**self.replay.alpha
        self.tree.set(self.members, self.slots, weights)
        self.highest = np.maximum(self.highest, weights.max(1))

    def state_dict(self, member: int) -> dict[str, Any]:
        return super().state_dict(member) | {
            "priorities": torch.tensor(self.tree.leaves[member, : self.admitted]),
            "highest": float(self.highest[member]),
            "oldest": int(self.oldest[member]),
            "admitted": self.admitted,
        }

    def load_state_dict(self, member: int, state: dict[str, Any]) -> None:
        super().load_state_dict(member, state)
        self.tree.load(member, state["priorities"].numpy())
        self.highest[member], self.oldest[member] = state["highest"], state["oldest"]
        self.admitted = state["admitted"]

    def _follow_memory(self) -> None:
        """Drop what the memory has overwritten, and admit what it has completed at the highest priority."""
        memory = self.memory
        gone = np.arange(self.oldest.min(), min(memory.oldest.max(), self.admitted))
        members, places = np.nonzero((gone >= self.oldest[:, None]) & (gone < memory.oldest[:, None]))
        self.tree.set(members, gone[places] % memory.capacity, np.zeros(1))
        fresh = np.arange(max(self.admitted, memory.oldest.min()), memory.complete)
        weights = self.highest[:, None] * (fresh >= memory.oldest[:, None])
        self.tree.set(self.members, fresh % memory.capacity, weights)
        self.oldest, self.admitted = memory.oldest.copy(), memory.complete
