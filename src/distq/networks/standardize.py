"""Scaling observations by the values that they have had."""

import torch
from torch import Tensor, nn

FURTHEST = 5  # units from the centre that any value seen so far may lie. It keeps a rare flag from becoming huge


class Standardize(nn.Module):
    """Gives each entry of the last axis a mean of 0 and a deviation of at most 1. Only `observe` changes it."""

    centre: Tensor
    gain: Tensor
    seen: Tensor  # of each entry: the count, the mean, the variance, the lowest and the highest value

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))
        self.register_buffer("seen", torch.zeros(5, size, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre).mul_(self.gain)

    def observe(self, x: Tensor) -> None:
        x = x.reshape(-1, len(self.centre)).double()
        count, mean, variance, low, high = self.seen
        share, shift = len(x) / (count + len(x)), x.mean(0) - mean
        variance = torch.lerp(variance, x.var(0, correction=0), share) + share * (1 - share) * shift**2
        mean = mean + share * shift
        low = torch.where(count > 0, low.minimum(x.amin(0)), x.amin(0))
        high = torch.where(count > 0, high.maximum(x.amax(0)), x.amax(0))
        self.seen.copy_(torch.stack([count + len(x), mean, variance, low, high]))

        spread = variance.sqrt().maximum((high - mean).maximum(mean - low) / FURTHEST)
        is_constant = high - low <= 1e-6 * mean.abs() + 1e-30
        self.centre.copy_(mean)
        self.gain.copy_(1 / torch.where(is_constant, mean.abs().clamp(min=1), spread))
