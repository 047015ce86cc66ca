"""Means over the updates since the last row of metrics."""

import torch
from torch import Tensor

Sums = dict[tuple[str, ...], Tensor]  # by the metrics' names: the number of values, and then each metric's sum


class RunningMeans:
    """The sums stay on the device, so that adding to them never waits for it."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.sums: Sums = {}

    def add(self, metrics: dict[str, Tensor]) -> None:
        """Add metrics that are each (batch,) or ()."""
        values = torch.broadcast_tensors(*(value.detach().float().reshape(-1) for value in metrics.values()))
        totals = torch.stack([torch.ones_like(values[0]), *values]).sum(1)
        if (names := tuple(metrics)) not in self.sums:
            self.sums[names] = torch.zeros_like(totals, dtype=torch.float64)
        self.sums[names] += totals

    def means(self) -> dict[str, float]:
        totals: dict[str, Tensor] = {}
        for names, sums in self.sums.items():
            for row, name in enumerate(names, 1):
                totals[name] = totals.get(name, 0) + sums.cpu()[[0, row]]
        return {name: float(total / count) for name, (count, total) in totals.items() if count}

    def reset(self) -> None:
        for sums in self.sums.values():
            sums.zero_()

    def state_dict(self) -> Sums:
        return self.sums

    def load_state_dict(self, state: Sums) -> None:
        self.sums = {names: sums.to(self.device, copy=True) for names, sums in state.items()}
