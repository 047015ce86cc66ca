"""IQN (Dabney, Ostrovski, Silver and Munos 2018)."""

from typing import Annotated, ClassVar

import torch
from torch import Tensor, nn

from distq.component import UNLESS_NULL, Count
from distq.heads.quantile import Quantile
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import Prediction


class Implicit(Quantile):
    """The whole quantile function, learned at `num_atoms` levels that are drawn afresh for each sample."""

    draws_grid: ClassVar[bool] = True

    cosines: Count = 64
    gate_width: Annotated[Count | None, UNLESS_NULL] = None

    def top(self, inputs: int, layers: Layers) -> nn.Module:
        return QuantileFunction(inputs, self.cosines, layers, self.gate_width if layers.raw_features else None)


class QuantileFunction(nn.Module):
    """Gates the features with a cosine embedding of the level (the paper's eq. 4).

    Given a `width`, it first learns that many features. Of a raw one-hot state, only one would carry the level.
    """

    frequencies: Tensor

    def __init__(self, inputs: int, cosines: int, layers: Layers, width: int | None = None) -> None:
        super().__init__()
        self.widen = nn.Sequential(layers.linear(inputs, width), nn.ReLU()) if width else nn.Identity()
        self.register_buffer("frequencies", torch.pi * torch.arange(cosines), persistent=False)
        self.embed = layers.linear(cosines, width or inputs)
        self.top = layers.top(width or inputs, 1)

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        batch, count = features.shape[1], grid.shape[-1]
        levels = grid[:, None].expand(-1, batch, -1) if noise is None else noise.uniform(batch, count)
        gate = self.embed((levels.flatten(1)[..., None] * self.frequencies).cos()).relu_()
        gated = self.widen(features)[:, :, None] * gate.unflatten(1, (batch, count))
        values = self.top(gated.flatten(1, 2), noise)[..., 0].unflatten(1, (batch, count))
        return Prediction(values.mT.float().contiguous(), levels[:, :, None])
