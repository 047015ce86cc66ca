"""Sampling in proportion to weights that keep changing."""

import numpy as np

FAN = 32  # few wide levels cost fewer NumPy calls than many narrow ones


class SumTree:
    """Sums are recomputed from their children and never adjusted, so they cannot drift."""

    def __init__(self, size: int) -> None:
        self.levels: list[np.ndarray] = []  # (group, child), from the leaves up
        while not self.levels or size > 1:
            size = -(-size // FAN)
            self.levels.append(np.zeros((size, FAN)))
        self.leaves = self.levels[0].reshape(-1)

    def total(self) -> float:
        return self.levels[-1].sum()

    def set(self, slots: np.ndarray, weights: np.ndarray | float) -> None:
        for level in self.levels:
            level.put(slots, weights)
            slots = slots // FAN
            weights = level.take(slots, 0).sum(-1)

    def find(self, uniform: np.ndarray) -> np.ndarray:
        """Return the slots at these fractions of the total weight. A slot of weight 0 is never returned."""
        slots, mass = np.zeros(len(uniform), np.int64), uniform * self.total()
        for level in reversed(self.levels):
            ends = level.take(slots, 0).cumsum(-1)
            mass = np.minimum(mass, np.nextafter(ends[:, -1], 0))
            passed = ends <= mass[:, None]
            mass = mass - (ends * passed).max(-1)
            slots = slots * FAN + passed.sum(-1)
        return slots

    def load(self, weights: np.ndarray) -> None:
        """Fill an empty tree's first slots."""
        for level in self.levels:
            level.reshape(-1)[: len(weights)] = weights
            weights = level.sum(-1)
