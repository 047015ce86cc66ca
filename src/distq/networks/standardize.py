"""Scaling observations by the values that the replay holds."""

import torch
from torch import Tensor, nn

from distq.maths.robust import centre_and_spread

BOUND = 10  # that a scaled value approaches and never reaches


class Standardize(nn.Module):
    """Centres and scales each entry of the last axis. Only `fit` changes how."""

    centre: Tensor
    spread: Tensor
    squash: Tensor

    def __init__(self, size: int, dtype: str, squashes: bool = True) -> None:
        """Start with centre 0 and spread 1. Float64 inputs are centred in float64, to tell timestamps apart."""
        super().__init__()
        self.squashes = squashes
        self.register_buffer("centre", torch.zeros(size, dtype=torch.float64 if dtype == "float64" else torch.float32))
        self.register_buffer("spread", torch.ones(size))
        self.register_buffer("squash", torch.tensor(1 / BOUND))

    def forward(self, x: Tensor) -> Tensor:
        """Return the scaled values. Without squashing they overwrite `x`, which spares a pass over an image."""
        if not self.squashes:
            return x.sub_(self.centre.to(x.dtype)).mul_(self.spread.reciprocal().to(x.dtype))
        centred = (x - self.centre).float()
        # This is z / (1 + |z| / BOUND) for z = centred / spread: far values keep their order, and nothing overflows.
        return centred / (self.spread + centred.abs() * self.squash)

    def fit(self, x: Tensor) -> None:
        """Take the statistics of these values. An entry that is constant among them keeps its spread."""
        centre, spread = centre_and_spread(x.reshape(-1, len(self.centre)).cpu().numpy())
        self.centre.copy_(torch.from_numpy(centre))
        measured = torch.from_numpy(spread).to(self.spread)
        self.spread.copy_(torch.where(measured > 1e-30, measured, self.spread))
