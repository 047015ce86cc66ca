"""Sampling in proportion to weights that keep changing."""

import numpy as np

FAN = 32  # few wide levels cost fewer NumPy calls than many narrow ones


class SumTree:
    """A tree for each member. Sums are recomputed from their children and never adjusted, so cannot drift."""

    def __init__(self, members: int, size: int) -> None:
        self.levels: list[np.ndarray] = []  # (member, group, child), from the leaves up
        while not self.levels or size > 1:
            size = -(-size // FAN)
            self.levels.append(np.zeros((members, size, FAN)))
        self.leaves = self.levels[0].reshape(members, -1)

    def totals(self) -> np.ndarray:
        return self.levels[-1][:, 0].sum(-1)

    def set(self, members: np.ndarray, slots: np.ndarray, weights: np.ndarray) -> None:
        """The three arrays broadcast against each other."""
        for level in self.levels:
            slots, child = np.divmod(slots, FAN)
            level[members, slots, child] = weights
            weights = level[members, slots].sum(-1)

    def find(self, uniform: np.ndarray) -> np.ndarray:
        """The slots (member, batch) at these fractions of each total. A slot of weight 0 is never found."""
        members = np.arange(len(uniform))[:, None]
        slots, mass = np.zeros(uniform.shape, np.int64), uniform * self.totals()[:, None]
        for level in reversed(self.levels):
            ends = level[members, slots].cumsum(-1)
            mass = np.minimum(mass, np.nextafter(ends[..., -1], 0))
            passed = ends <= mass[..., None]
            mass = mass - (ends * passed).max(-1)
            slots = slots * FAN + passed.sum(-1)
        return slots

    def load(self, member: int, weights: np.ndarray) -> None:
        """Fill an empty member's first slots."""
        for level in self.levels:
            level[member].reshape(-1)[: len(weights)] = weights
            weights = level[member].sum(-1)
