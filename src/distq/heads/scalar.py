"""DQN (Mnih et al. 2015), the baseline."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from distq.component import Number
from distq.heads.base import Head
from distq.heads.support import Bounds
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise
from distq.networks.network import Prediction


class Scalar(Head):
    """One number, the mean. The loss is half the squared error, or for κ > 0 the Huber loss over κ."""

    capturable = True
    outputs_atoms: ClassVar[bool] = True
    tuned_as: ClassVar[tuple[str, ...]] = ("dqn",)
    allows_zero_output: ClassVar[bool] = True

    kappa: Number = Field(0.0, ge=0)

    @property
    def learns_distribution(self) -> bool:
        return False

    def grid(self, returns: Bounds) -> Tensor:
        return torch.zeros(1)

    def distribution(self, prediction: Prediction) -> Distribution:
        return Distribution.equal(prediction.values)

    def target(self, moved: Distribution, grid: Tensor, noise: Noise) -> Tensor:
        return moved.atoms.mean(-1, keepdim=True)  # several critics give an atom each

    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        values, scale = prediction.values, prediction.scale
        if not self.kappa:
            return (values - target)[..., 0].square() / 2
        if scale is not None:  # κ is in real units
            return smooth_l1_loss(values * scale, target * scale, reduction="none", beta=self.kappa)[..., 0] / scale
        return smooth_l1_loss(values, target, reduction="none", beta=self.kappa)[..., 0]

    def priority(self, prediction: Prediction, target: Tensor) -> Tensor:
        return (prediction.values - target)[..., 0].abs()

    def project(self, z: Distribution, grid: Tensor, noise: Noise) -> Distribution:
        return Distribution.equal(z.mean()[..., None])
