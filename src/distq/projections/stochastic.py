"""A projection that equals the linear one on average."""

from typing import ClassVar

from torch import Tensor

from distq.maths.distribution import Distribution
from distq.maths.projection import neighbours, split
from distq.maths.randomness import Noise
from distq.projections.base import Projection


class Stochastic(Projection):
    """Gives each atom to one neighbour, drawn with the linear projection's weights."""

    capturable = True
    allows_uneven_atoms: ClassVar[bool] = True

    def spread(self, source: Distribution, support: Tensor, even: bool, noise: Noise) -> Tensor:
        left, share = neighbours(source.full().atoms, support, even)
        right = noise.uniform(*share.shape) < share
        return split(source.probs, left, right.to(share.dtype), support.shape[-1])
