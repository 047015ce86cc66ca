"""Means over the updates since the last row of metrics."""

import torch
from torch import Tensor


class RunningMeans:
    """The sums stay on the device and apart for each sample, so that adding to them is one quick operation."""

    def __init__(self) -> None:
        self.sums: dict[tuple[str, ...], Tensor] = {}  # by the figures' names. The first row counts the updates

    def add(self, figures: dict[str, Tensor]) -> None:
        """Each figure is (batch,) or ()."""
        values = torch.broadcast_tensors(*(value.detach().float() for value in figures.values()))
        rows = torch.stack([torch.ones_like(values[0]), *values])
        if (names := tuple(figures)) not in self.sums:
            self.sums[names] = torch.zeros_like(rows, dtype=torch.float64)
        self.sums[names] += rows

    def means(self) -> dict[str, float]:
        totals: dict[str, Tensor] = {}
        for names, sums in self.sums.items():
            rows = sums.sum(1).cpu()
            for row, name in enumerate(names, 1):
                totals[name] = totals.get(name, 0) + rows[[0, row]]
        return {name: float(total / count) for name, (count, total) in totals.items() if count}

    def reset(self) -> None:
        for sums in self.sums.values():
            sums.zero_()
