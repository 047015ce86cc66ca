"""Means over the updates since a member's last row of metrics."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor


class Tally:
    """The sums stay on the device, so that adding to them never waits for it."""

    def __init__(self, members: int, device: torch.device) -> None:
        self.count = torch.zeros(members, dtype=torch.float64, device=device)
        self.sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros_like(self.count))

    def add(self, figures: dict[str, Tensor]) -> None:
        self.count += 1
        for name, values in figures.items():
            self.sums[name] += values

    def means(self, member: int) -> dict[str, float]:
        count = float(self.count[member])
        return {name: float(sums[member]) / count for name, sums in self.sums.items()} if count else {}

    def reset(self, member: int) -> None:
        for sums in (self.count, *self.sums.values()):
            sums[member] = 0

    def member_state(self, member: int) -> dict[str, Any]:
        return {
            "count": float(self.count[member]),
            "sums": {k: float(v[member]) for k, v in self.sums.items()},
        }

    def load_member_state(self, member: int, state: dict[str, Any]) -> None:
        self.count[member] = state["count"]
        for name, value in state["sums"].items():
            self.sums[name][member] = value
