"""Regression as classification, with a Gaussian label (Farebrother et al. 2024)."""

from torch import Tensor

from distq.component import Positive
from distq.maths.distribution import Distribution
from distq.maths.projection import gaussian_histogram
from distq.maths.randomness import Noise
from distq.projections.base import ScalarProjection


class HLGauss(ScalarProjection):
    """Spreads the scalar target as a Gaussian whose deviation is `sigma` grid spacings."""

    capturable = True

    sigma: Positive = 0.75

    def spread(self, source: Distribution, support: Tensor, even: bool, noise: Noise) -> Tensor:
        return gaussian_histogram(source.atoms, support, self.sigma)
