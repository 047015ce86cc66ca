"""How well predicted distributions (..., atom) fit the outcomes (...) that followed."""

from torch import Tensor

from distq.maths.distances import cramer
from distq.maths.distribution import Distribution


def crps(predicted: Distribution, outcome: Tensor) -> Tensor:
    """Return the continuous ranked probability score: 0 for a point mass on the outcome."""
    return cramer(*predicted, *Distribution.equal(outcome[..., None])).square()


def transform(predicted: Distribution, outcome: Tensor, uniform: Tensor) -> Tensor:
    """Return the randomised probability integral transform, which is uniform if the prediction is right.

    Mass that lies on the outcome itself is split by `uniform`, so point masses are treated fairly.
    """
    gap = predicted.atoms - outcome[..., None]
    tied = gap.abs() <= 1e-6 * predicted.atoms.abs().amax(-1, keepdim=True)
    return (predicted.probs * ((gap < 0) & ~tied)).sum(-1) + uniform * (predicted.probs * tied).sum(-1)


def coverage(transformed: Tensor, share: float) -> Tensor:
    """Return how often the outcome fell within the central `share` of the prediction."""
    return ((transformed - 0.5).abs() <= share / 2).double().mean(-1)
