"""IQN (Dabney, Ostrovski, Silver and Munos 2018)."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from distq.component import Count, Width
from distq.heads.quantile import Quantile
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import Prediction


class Implicit(Quantile):
    """The whole quantile function, learned at `num_atoms` levels that are drawn afresh for each sample."""

    capturable = True
    draws_grid: ClassVar[bool] = True
    outputs_atoms: ClassVar[bool] = True
    tuned_as: ClassVar[tuple[str, ...]] = ("iqn",)

    cosines: Count = Field(64, le=10_000)
    gate_width: Width | None = 64

    def output_layer(self, inputs: int, layers: Layers) -> nn.Module:
        return QuantileFunction(inputs, layers, self.cosines, self.gate_width)

    def activations(self, width: int, actions: int) -> int:
        return self.num_atoms * (self.cosines + (self.gate_width or 0) + width + actions)


class QuantileFunction(nn.Module):
    """Gates the features with a cosine embedding of the level (the paper's eq. 4).

    Given raw features and a `width`, it first learns that many. Of a one-hot state, only one would carry the level.
    """

    frequencies: Tensor

    def __init__(self, inputs: int, layers: Layers, cosines: int, width: int | None = None) -> None:
        super().__init__()
        width = width if layers.raw_features else None
        self.widen = layers.dense(inputs, width) if width else nn.Identity()
        self.register_buffer("frequencies", torch.pi * torch.arange(cosines), persistent=False)
        self.embed = nn.Linear(cosines, width or inputs)
        self.values = layers.action_values(width or inputs, 1)

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        batch = features.shape[0]
        levels = grid.expand(batch, -1) if noise is None else noise.uniform(batch, len(grid))
        return Prediction(self.quantiles(features, levels, noise), levels[:, None])

    def quantiles(self, features: Tensor, levels: Tensor, noise: Noise | None) -> Tensor:
        """(batch, feature), (batch, level) -> (batch, action, level)."""
        gate = self.embed((levels.reshape(-1, 1) * self.frequencies).cos()).relu_()
        gated = self.widen(features)[:, None] * gate.unflatten(0, levels.shape)
        return self.values(gated.flatten(0, 1), noise)[..., 0].unflatten(0, levels.shape).mT.contiguous()
