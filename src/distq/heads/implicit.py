"""IQN (Dabney, Ostrovski, Silver and Munos 2018)."""

from math import log
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from distq.component import Count, Number, Width
from distq.heads.quantile import Quantile
from distq.maths.distribution import Distribution
from distq.maths.losses import pairwise_quantile_loss
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import Prediction

IN_TAIL = 0.4  # the share of the levels that lies in a `tail`


class Implicit(Quantile):
    """The whole quantile function, learned at `num_atoms` levels that are drawn afresh for each sample."""

    capturable = True
    draws_grid: ClassVar[bool] = True
    outputs_atoms: ClassVar[bool] = True
    allows_zero_output: ClassVar[bool] = True
    tuned_as: ClassVar[tuple[str, ...]] = ("iqn",)

    cosines: Count = Field(64, le=10_000)
    gate_width: Width | None = 64
    tail: Number | None = Field(None, gt=0, le=1)  # the share of worst outcomes in which the levels are densest

    @classmethod
    def atoms_for_tail(cls, alpha: float) -> int:
        return 1

    @property
    def has_equal_atoms(self) -> bool:
        return self.tail is None

    def output_layer(self, inputs: int, layers: Layers) -> nn.Module:
        if self.tail is None:
            return QuantileFunction(inputs, layers, self.cosines, self.gate_width)
        edges = torch.linspace(0, 1, self.num_atoms + 1) ** max(1, log(self.tail, IN_TAIL))
        return StratifiedQuantiles(edges, inputs, layers, self.cosines, self.gate_width)

    def distribution(self, prediction: Prediction) -> Distribution:
        if self.has_equal_atoms:
            return super().distribution(prediction)
        return Distribution(prediction.values, prediction.extras["widths"])

    def target(self, moved: Distribution, grid: Tensor, noise: Noise) -> Tensor:
        """Return the atoms, stacked on their probabilities if those differ."""
        return moved.atoms if self.has_equal_atoms else torch.stack(moved.full())

    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        if self.has_equal_atoms:
            return super().loss(prediction, target)
        values, levels, scale = prediction.values, prediction.grid, prediction.scale
        atoms, probs = target
        if self.kappa and scale is not None:  # κ is in real units
            loss = pairwise_quantile_loss(values * scale, levels, Distribution(atoms * scale, probs), self.kappa)
            return loss / scale
        return pairwise_quantile_loss(values, levels, Distribution(atoms, probs), self.kappa)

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
        """Return quantiles (batch, action, level) from features (batch, feature) and levels (batch, level)."""
        gate = self.embed((levels.reshape(-1, 1) * self.frequencies).cos()).relu_()
        gated = self.widen(features)[:, None] * gate.unflatten(0, levels.shape)
        return self.values(gated.flatten(0, 1), noise)[..., 0].unflatten(0, levels.shape).mT.contiguous()


class StratifiedQuantiles(QuantileFunction):
    """Draws one level between each two `edges`. An atom then weighs the width of its stratum."""

    lower: Tensor
    widths: Tensor

    def __init__(self, edges: Tensor, inputs: int, layers: Layers, cosines: int, width: int | None) -> None:
        super().__init__(inputs, layers, cosines, width)
        self.register_buffer("lower", edges[:-1].clone(), persistent=False)
        self.register_buffer("widths", edges.diff(), persistent=False)

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        widths = self.widths.expand(features.shape[0], -1)
        levels = self.lower + widths * (0.5 if noise is None else noise.uniform(*widths.shape))
        return Prediction(self.quantiles(features, levels, noise), levels[:, None], {"widths": widths[:, None]})
