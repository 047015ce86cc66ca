"""Regression as classification, with two bins."""

from torch import Tensor

from distq.maths.distribution import Distribution
from distq.maths.projection import interpolate
from distq.maths.randomness import Noise
from distq.projections.base import ScalarProjection


class TwoHot(ScalarProjection):
    """Splits the scalar target between its two neighbours."""

    def spread(self, source: Distribution, support: Tensor, even: bool, noise: Noise) -> Tensor:
        return interpolate(*source, support, even)
