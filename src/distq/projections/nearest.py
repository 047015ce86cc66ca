"""An ablation of the linear projection."""

from torch import Tensor

from distq.maths.distribution import Distribution
from distq.maths.projection import neighbours, split
from distq.maths.randomness import Noise
from distq.projections.base import Projection


class Nearest(Projection):
    """Gives each atom to its nearest neighbour. A move of under half a spacing is lost."""

    capturable = True

    def spread(self, source: Distribution, support: Tensor, even: bool, noise: Noise) -> Tensor:
        left, share = neighbours(source.atoms, support, even)
        return split(source.probs, left, share.round(), support.shape[-1])
