"""What every projection provides."""

from abc import abstractmethod
from typing import ClassVar

from torch import Tensor

from distq.component import Component
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise


class Projection(Component):
    learns_distribution: ClassVar[bool] = True
    allows_uneven_atoms: ClassVar[bool] = False  # whether it keeps the mean on any grid, so that atoms may adapt

    def source(self, moved: Distribution) -> Distribution:
        """Return the distribution to put on the grid, given r + γZ'."""
        return moved

    @abstractmethod
    def spread(self, source: Distribution, support: Tensor, even: bool, noise: Noise) -> Tensor:
        """Return probabilities (..., N) on `support`, whose atoms are evenly spaced if `even`."""


class ScalarProjection(Projection):
    """Spreads the scalar r + γQ'. The histogram that it learns encodes a mean, and is not the return's."""

    learns_distribution: ClassVar[bool] = False

    def source(self, moved: Distribution) -> Distribution:
        return Distribution.equal(moved.mean()[..., None])
