"""C51's projection."""

from typing import ClassVar

from torch import Tensor

from distq.maths.distribution import Distribution
from distq.maths.projection import interpolate
from distq.maths.randomness import Noise
from distq.projections.base import Projection


class Linear(Projection):
    """Splits each atom between its two neighbours, by distance."""

    capturable = True
    allows_uneven_atoms: ClassVar[bool] = True

    def spread(self, source: Distribution, support: Tensor, even: bool, noise: Noise) -> Tensor:
        return interpolate(*source, support, even)
