"""QR-DQN (Dabney, Rowland, Bellemare and Munos 2018)."""

from math import ceil
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from distq.component import Int, Number
from distq.heads.base import Head
from distq.heads.support import Bounds
from distq.maths.distribution import Distribution, midpoints
from distq.maths.losses import quantile_loss
from distq.networks.network import Prediction


class Quantile(Head):
    """Movable atoms of equal weight, one for each quantile level."""

    capturable = True
    outputs_atoms: ClassVar[bool] = True
    tuned_as: ClassVar[tuple[str, ...]] = ("qr",)
    allows_zero_output: ClassVar[bool] = True

    num_atoms: Int = Field(ge=2, le=10_000)
    kappa: Number = Field(0.0, ge=0)

    @classmethod
    def atoms_for_tail(cls, alpha: float) -> int:
        return ceil(1 / alpha - 1e-9)

    def grid(self, returns: Bounds) -> Tensor:
        return midpoints(self.num_atoms)

    def distribution(self, prediction: Prediction) -> Distribution:
        return Distribution.equal(prediction.values)

    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        values, levels, scale = prediction.values, prediction.grid, prediction.scale
        if self.kappa and scale is not None:  # κ is in real units
            return quantile_loss(values * scale, target * scale, self.kappa, levels) / scale
        return quantile_loss(values, target, self.kappa, levels)
