"""C51 (Bellemare, Dabney and Munos 2017)."""

from typing import Annotated, ClassVar

import torch
from pydantic import BeforeValidator, Field, SerializeAsAny
from torch import Tensor, nn

from distq.component import Int
from distq.heads.base import Head
from distq.heads.support import Bounds, Returns, Support, adaptive_atoms
from distq.maths.distribution import Distribution
from distq.maths.losses import cross_entropy
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import Logits, Prediction
from distq.projections.base import Projection


class Categorical(Head):
    """A softmax over fixed atoms."""

    capturable = True
    tuned_as: ClassVar[tuple[str, ...]] = ("c51",)
    allows_zero_output: ClassVar[bool] = True
    allows_uneven_atoms: ClassVar[bool] = True

    num_atoms: Int = Field(ge=2, le=10_000)
    support: Support
    projection: Annotated[SerializeAsAny[Projection], BeforeValidator(Projection.build)]

    @property
    def learns_distribution(self) -> bool:
        return self.projection.learns_distribution

    @property
    def is_adaptive(self) -> bool:
        return self.support.is_adaptive and self.allows_uneven_atoms and self.projection.allows_uneven_atoms

    def grid(self, returns: Bounds) -> Tensor:
        return self.support.atoms(self.num_atoms, returns)

    def next_grid(self, grid: Tensor | None, returns: Returns, scale: float) -> Tensor:
        return adaptive_atoms(self.num_atoms, returns, grid) if self.is_adaptive else self.grid(returns.seen)

    def can_continue(self, grid: Tensor, returns: Bounds) -> bool:
        return self.is_adaptive or self.grid(returns).equal(grid)

    def output_layer(self, inputs: int, layers: Layers) -> nn.Module:
        if not self.is_adaptive:
            return super().output_layer(inputs, layers)
        return Logits(layers.action_values(inputs, self.num_atoms), self.num_atoms)

    def distribution(self, prediction: Prediction) -> Distribution:
        return Distribution(prediction.grid, prediction.values.softmax(-1))

    def target(self, moved: Distribution, grid: Tensor, noise: Noise) -> Tensor:
        even = not self.is_adaptive and self.support.spacing != "symlog"
        return self.projection.spread(self.projection.source(moved), grid, even, noise)

    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        return cross_entropy(prediction.values, target)

    def priority(self, prediction: Prediction, target: Tensor) -> Tensor:
        """Return the KL divergence, as in Rainbow. The cross-entropy would never fall below the target's entropy."""
        return (self.loss(prediction, target) + torch.xlogy(target, target).sum(-1)).clamp(min=0)

    def diagnostics(self, moved: Distribution, grid: Tensor) -> dict[str, Tensor]:
        atoms, probs = self.projection.source(moved)
        low, high = grid[..., :1], grid[..., -1:]
        excess = atoms - atoms.clamp(low, high)
        outside = excess.abs() > 1e-6 * (high - low)  # 1 + 0.99 × 100 may round to just over 100
        return {"support/clipped": (probs * outside).sum(-1), "support/lost_mean": (probs * excess).sum(-1)}

    def project(self, z: Distribution, grid: Tensor, noise: Noise) -> Distribution:
        return Distribution(grid, self.target(z, grid, noise))
