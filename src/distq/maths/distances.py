"""Distances between finite distributions, over the last axis. Atoms may be in any order."""

import torch
from torch import Tensor

from distq.maths.distribution import Distribution


def wasserstein(atoms_a: Tensor, probs_a: Tensor, atoms_b: Tensor, probs_b: Tensor) -> Tensor:
    """Return W1, the area between the two CDFs: (..., M), (..., M), (..., N), (..., N) -> (...)."""
    gap, width = _cdf_gap(Distribution(atoms_a, probs_a), Distribution(atoms_b, probs_b))
    return (gap.abs() * width).sum(-1)


def cramer(atoms_a: Tensor, probs_a: Tensor, atoms_b: Tensor, probs_b: Tensor) -> Tensor:
    """Return the L2 distance between the two CDFs."""
    gap, width = _cdf_gap(Distribution(atoms_a, probs_a), Distribution(atoms_b, probs_b))
    return (gap.square() * width).sum(-1).sqrt()


def wasserstein_inf(quantiles_a: Tensor, quantiles_b: Tensor) -> Tensor:
    """Return W∞ between two sets of equally many, equally weighted atoms."""
    return (quantiles_a.sort(-1).values - quantiles_b.sort(-1).values).abs().amax(-1)


def kl_divergence(probs_a: Tensor, probs_b: Tensor) -> Tensor:
    """Return KL(a ‖ b) on a shared grid."""
    return (torch.xlogy(probs_a, probs_a) - torch.xlogy(probs_a, probs_b)).sum(-1)


def _cdf_gap(a: Distribution, b: Distribution) -> tuple[Tensor, Tensor]:
    """Return F_a − F_b on each interval between neighbouring atoms, and the interval's width."""
    a, b = a.full(), b.full()
    leading = torch.broadcast_shapes(a.atoms.shape[:-1], b.atoms.shape[:-1])

    def join(first: Tensor, second: Tensor) -> Tensor:
        return torch.cat([first.expand(*leading, -1), second.expand(*leading, -1)], -1)

    atoms, signed = Distribution(join(a.atoms, b.atoms), join(a.probs, -b.probs)).sorted()
    return signed.cumsum(-1)[..., :-1], atoms.diff(dim=-1)
