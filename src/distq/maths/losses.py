"""Losses between a prediction and a target. Targets are constants: no gradient reaches them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from distq.maths.distribution import midpoints


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """(..., N), (..., N) -> (...)."""
    return -(target * logits.log_softmax(-1)).sum(-1)


def quantile_loss(quantiles: Tensor, targets: Tensor, kappa: float, levels: Tensor | None = None) -> Tensor:
    """The quantile Huber loss (Dabney et al. 2018): (..., N), (..., M) -> (...).

    It sums over quantiles, averages over targets and divides the Huber term by κ; κ = 0 is the pinball
    loss. `levels` default to the midpoints. Sorted targets and prefix sums stand in for the N × M pairs.
    """
    if not kappa >= 0:
        raise ValueError(f"kappa must be 0 or more, got {kappa}")
    levels = midpoints(quantiles.shape[-1], quantiles) if levels is None else levels
    leading = torch.broadcast_shapes(quantiles.shape[:-1], targets.shape[:-1])
    quantiles, count = quantiles.expand(*leading, -1), targets.shape[-1]
    with torch.no_grad():
        # Centred and in float64, because differences of prefix sums cancel.
        ordered = _sort(targets.detach().expand(*leading, -1)).double()
        centre = ordered.mean(-1, keepdim=True)
        ordered, theta = ordered - centre, quantiles.double() - centre
        terms = _huber(theta, ordered, levels, kappa) if kappa else _pinball(theta, ordered, levels)
        value, slope = (term.to(quantiles.dtype) for term in terms)
    return (value + slope * (quantiles - quantiles.detach())).sum(-1) / count


def _pinball(theta: Tensor, targets: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
    """Σ_j [(θ − t_j)₊ − τ(θ − t_j)] and its derivative, for sorted targets that sum to zero."""
    below = _rank(targets, theta)
    slope = below - levels.double() * targets.shape[-1]
    return slope * theta - _prefix(targets).gather(-1, below), slope


def _huber(theta: Tensor, targets: Tensor, levels: Tensor, kappa: float) -> tuple[Tensor, Tensor]:
    """The same for κ > 0, from H(x) = Σ_j (x − t_j)₊² / 2 at x = θ − κ, θ and θ + κ.

    Targets under θ cost [H(θ) − H(θ − κ)]/κ, and those over it [H(θ + κ) − H(θ)]/κ − M(θ + κ/2).
    """
    count, tau = targets.shape[-1], levels.double()
    x = torch.cat([theta - kappa, theta, theta + kappa], -1)
    below = _rank(targets, x)
    sums = _prefix(targets).gather(-1, below)
    dh = below * x - sums
    h = ((dh - sums) * x + _prefix(targets * targets).gather(-1, below)) / 2

    def weigh(terms: Tensor) -> Tensor:
        before, at, after = terms.chunk(3, -1)
        return ((1 - tau) * (at - before) + tau * (after - at)) / kappa

    return weigh(h) - tau * count * (theta + kappa / 2), weigh(dh) - tau * count


def _prefix(values: Tensor) -> Tensor:
    return pad(values.cumsum(-1), (1, 0))


def _rank(ordered: Tensor, values: Tensor) -> Tensor:
    """How many of `ordered` lie under each of `values`."""
    return torch.searchsorted(ordered.contiguous(), values.contiguous())


def _sort(values: Tensor) -> Tensor:
    if values.is_cpu and values.dtype != torch.bfloat16:  # NumPy's sort is vectorised: 8 times faster
        return torch.from_numpy(np.sort(values.numpy()))
    return values.sort(-1).values
