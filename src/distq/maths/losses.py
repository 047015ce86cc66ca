"""Losses between a prediction and a target. Targets are constants: no gradient reaches them."""

import torch
from torch import Tensor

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
    quantiles = quantiles if quantiles.is_floating_point() else quantiles.float()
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
    tau, x = levels.double(), torch.cat([theta - kappa, theta, theta + kappa], -1)
    below = _rank(targets, x)
    minus_sums = _prefix(-targets).gather(-1, below)
    dh = torch.addcmul(minus_sums, below.double(), x)
    twice_h = _prefix(targets * targets).gather(-1, below).addcmul_(minus_sums.add_(dh), x)
    weights = torch.stack([tau - 1, 1 - 2 * tau, tau], -2) / kappa

    def weigh(terms: Tensor) -> Tensor:
        return terms.unflatten(-1, (3, -1)).mul_(weights).sum(-2)

    pull = tau * targets.shape[-1]
    return weigh(twice_h) / 2 - pull * (theta + kappa / 2), weigh(dh) - pull


def _prefix(values: Tensor) -> Tensor:
    return torch.cat([values.new_zeros(*values.shape[:-1], 1), values.cumsum(-1)], -1)


def _rank(ordered: Tensor, values: Tensor) -> Tensor:
    """How many of `ordered` lie under each of `values`."""
    return torch.searchsorted(ordered.contiguous(), values.contiguous())


def _sort(values: Tensor) -> Tensor:
    if not values.is_cpu or values.dtype == torch.bfloat16:
        return values.sort(-1).values
    ordered = values.clone(memory_format=torch.contiguous_format)
    torch.ops.distq.sort_(ordered)
    return ordered


# NumPy's sort is vectorised, and 8 times as fast as PyTorch's. As an operator, it can be recorded and traced.
torch.library.define("distq::sort_", "(Tensor(a!) values) -> ()")
torch.library.impl("distq::sort_", "cpu", lambda values: values.numpy().sort())
torch.library.register_fake("distq::sort_", lambda values: None)
