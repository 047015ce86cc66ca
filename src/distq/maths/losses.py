"""Losses between a prediction and a target. Targets are constants: no gradient reaches them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from distq.maths.distribution import Distribution, midpoints


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Return the cross-entropy of `logits` against `target` probabilities: (..., N), (..., N) -> (...)."""
    return -(target * logits.log_softmax(-1)).sum(-1)


def pairwise_quantile_loss(quantiles: Tensor, levels: Tensor, target: Distribution, kappa: float) -> Tensor:
    """Return the quantile Huber loss of Dabney et al. 2018 (eq. 10): (..., N), (..., N), (..., M) -> (...).

    It sums over quantiles, weighs targets by their probabilities and divides the Huber term by κ. κ = 0 is the
    pinball loss.
    """
    error = target.atoms.detach()[..., None, :] - quantiles[..., None]
    huber = smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=kappa)
    asymmetry = (levels[..., None] - (error < 0).to(error.dtype)).abs()
    return ((asymmetry * huber).sum(-2) * target.probs).sum(-1)


def quantile_loss(quantiles: Tensor, targets: Tensor, kappa: float, levels: Tensor | None = None) -> Tensor:
    """Return `pairwise_quantile_loss` for targets of equal weight, in N log N time: (..., N), (..., M) -> (...).

    `levels` default to the midpoints. Sorted targets and prefix sums stand in for the N × M pairs.
    """
    if not kappa >= 0:
        raise ValueError(f"kappa must be 0 or more, got {kappa}")
    quantiles = quantiles if quantiles.is_floating_point() else quantiles.float()
    levels = midpoints(quantiles.shape[-1], quantiles) if levels is None else levels
    leading = torch.broadcast_shapes(quantiles.shape[:-1], targets.shape[:-1])
    quantiles, count = quantiles.expand(*leading, -1), targets.shape[-1]
    with torch.no_grad():
        terms = torch.ops.distq.quantile_terms if _is_compiled(quantiles, targets, levels) else _terms
        value, slope = terms(quantiles, targets.expand(*leading, -1), levels, kappa)
    return (value + slope * (quantiles - quantiles.detach())).sum(-1) / count


def _terms(quantiles: Tensor, targets: Tensor, levels: Tensor, kappa: float) -> tuple[Tensor, Tensor]:
    """Return each quantile's loss, summed over the targets, and its derivative."""
    # Centred and in float64, because differences of prefix sums cancel.
    ordered = targets.sort(-1).values.double()
    centre = ordered.mean(-1, keepdim=True)
    ordered, theta = ordered - centre, quantiles.double() - centre
    value, slope = _huber(theta, ordered, levels, kappa) if kappa else _pinball(theta, ordered, levels)
    return value.to(quantiles.dtype), slope.to(quantiles.dtype)


def _pinball(theta: Tensor, targets: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
    """Return Σ_j [(θ − t_j)₊ − τ(θ − t_j)] and its derivative, for sorted targets that sum to zero."""
    below = _rank(targets, theta)
    slope = below - levels.double() * targets.shape[-1]
    return slope * theta - _prefix(targets).gather(-1, below), slope


def _huber(theta: Tensor, targets: Tensor, levels: Tensor, kappa: float) -> tuple[Tensor, Tensor]:
    """Return the Huber terms and their derivative, from H(x) = Σ_j (x − t_j)₊² / 2 at x = θ − κ, θ and θ + κ.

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
    """Return how many of `ordered` lie under each of `values`."""
    return torch.searchsorted(ordered.contiguous(), values.contiguous())


def _is_compiled(*tensors: Tensor) -> bool:
    return all(tensor.is_cpu and tensor.dtype == torch.float32 and tensor.numel() for tensor in tensors)


def compiled_kernel(
    quantiles: np.ndarray, targets: np.ndarray, levels: np.ndarray, kappa: float, value: np.ndarray, slope: np.ndarray
) -> Callable[[], None]:
    """Return `_terms` for float32 on the CPU, 4 times as fast. Each call reads and fills these same arrays."""
    from distq.maths.compiled import quantile_terms  # takes a second

    inputs: list[np.ndarray] = [np.empty(array.shape, np.float32) for array in (quantiles, targets, quantiles)]
    quantile_rows, target_rows, level_rows = (array.reshape(-1, array.shape[-1]) for array in inputs)
    results = np.empty((2, *quantiles.shape), np.float32)
    value_rows, slope_rows = results.reshape(2, *quantile_rows.shape)

    def kernel() -> None:
        inputs[0][...], inputs[1][...], inputs[2][...] = quantiles, targets, levels
        target_rows.sort()  # NumPy's sort is vectorised, and 8 times as fast as PyTorch's
        quantile_terms(quantile_rows, target_rows, level_rows, kappa, value_rows, slope_rows)
        value[...], slope[...] = results

    return kernel


def _compiled_terms(quantiles: Tensor, targets: Tensor, levels: Tensor, kappa: float) -> tuple[Tensor, Tensor]:
    value, slope = quantiles.new_empty(quantiles.shape), quantiles.new_empty(quantiles.shape)
    given = quantiles.detach().numpy(), targets.detach().numpy(), levels.detach().numpy()
    compiled_kernel(*given, kappa, value.numpy(), slope.numpy())()
    return value, slope


# As an operator, it can be recorded and traced.
torch.library.define(
    "distq::quantile_terms", "(Tensor quantiles, Tensor targets, Tensor levels, float kappa) -> (Tensor, Tensor)"
)
torch.library.impl("distq::quantile_terms", "cpu", _compiled_terms)
torch.library.register_fake("distq::quantile_terms", _terms)
