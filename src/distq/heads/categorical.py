"""C51 (Bellemare, Dabney and Munos 2017)."""

from typing import Annotated

import torch
from pydantic import BeforeValidator, Field, SerializeAsAny
from torch import Tensor

from distq.component import Whole
from distq.heads.base import Head
from distq.heads.support import Bounds, Support
from distq.maths.distribution import Distribution
from distq.maths.losses import cross_entropy
from distq.maths.randomness import Noise
from distq.networks.network import Prediction
from distq.projections.base import Projection


class Categorical(Head):
    """A softmax over fixed atoms."""

    num_atoms: Whole = Field(ge=2)
    support: Support
    projection: Annotated[SerializeAsAny[Projection], BeforeValidator(Projection.build)]

    @property
    def learns_distribution(self) -> bool:
        return self.projection.learns_distribution

    def grid(self, returns: Bounds) -> Tensor:
        return self.support.atoms(self.num_atoms, returns)

    def distribution(self, prediction: Prediction) -> Distribution:
        return Distribution(prediction.grid, prediction.values.softmax(-1))

    def target(self, moved: Distribution, grid: Tensor, noise: Noise) -> Tensor:
        even = self.support.spacing == "linear"
        return self.projection.spread(self.projection.source(moved), grid, even, noise)

    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        return cross_entropy(prediction.values, target)

    def priority(self, prediction: Prediction, target: Tensor) -> Tensor:
        """The KL divergence, as in Rainbow. The cross-entropy would never fall below the target's entropy."""
        return (self.loss(prediction, target) + torch.xlogy(target, target).sum(-1)).clamp(min=0)

    def diagnostics(self, moved: Distribution, grid: Tensor) -> dict[str, Tensor]:
        atoms, probs = self.projection.source(moved)
        low, high = grid[..., :1], grid[..., -1:]
        excess = atoms - atoms.clamp(low, high)
        outside = excess.abs() > 1e-6 * (high - low)  # 1 + 0.99 × 100 may round to just over 100
        return {"support/clipped": (probs * outside).sum(-1), "support/lost_mean": (probs * excess).sum(-1)}

    def project(self, z: Distribution, grid: Tensor, noise: Noise) -> Distribution:
        return Distribution(grid, self.target(z, grid, noise))
