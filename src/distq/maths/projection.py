"""Moving mass from arbitrary atoms onto a fixed grid."""

import torch
from torch import Tensor


def pairwise_project(atoms: Tensor, probs: Tensor, support: Tensor) -> Tensor:
    """Return the linear projection of Bellemare et al. 2017 (eq. 7), for an evenly spaced `support` (N,).

    `project` gives the same without forming all M × N pairs, and on any grid.
    """
    clipped, spacing = atoms.clamp(support[0], support[-1]), support[1] - support[0]
    shares = (1 - (clipped[..., None] - support).abs() / spacing).clamp(0, 1)
    return (probs[..., None] * shares).sum(-2)


def neighbours(atoms: Tensor, support: Tensor, even: bool = False) -> tuple[Tensor, Tensor]:
    """Return each atom's left neighbour on the grid, as an index, and how far it is towards the next (0 to 1).

    `atoms` is (..., M) and `support` a sorted (..., N). Atoms outside the grid count as lying on its
    ends. `even` promises even spacing, which replaces a search by a division.
    """
    last = support.shape[-1] - 1
    if even:
        low, high = support[..., :1], support[..., -1:]
        position = ((atoms - low) * (last / (high - low))).clamp(0, last)
        # Clamped again as an integer, so that a NaN gives a NaN loss and never a wild index.
        left = position.long().clamp(0, last - 1)
        return left, position - left
    atoms, _ = torch.broadcast_tensors(atoms, support[..., :1])
    grid = support.expand(*atoms.shape[:-1], -1)
    searched = support if support.dim() == 1 else grid.contiguous()
    left = (torch.searchsorted(searched, atoms.contiguous(), right=True) - 1).clamp(0, last - 1)
    below, above = grid.gather(-1, left), grid.gather(-1, left + 1)
    return left, ((atoms - below) / (above - below)).clamp(0, 1)


def split(probs: Tensor, left: Tensor, share: Tensor, size: int) -> Tensor:
    """Give `share` of each mass to the grid point `left + 1` and the rest to `left`: (..., size)."""
    upper = probs * share
    left = left.expand_as(upper)
    result = upper.new_zeros(*upper.shape[:-1], size)
    return result.scatter_add(-1, left, probs - upper).scatter_add(-1, left + 1, upper)


def interpolate(atoms: Tensor, probs: Tensor, support: Tensor, even: bool = False) -> Tensor:
    """Return `project` without checking the support, since that check would synchronise with the GPU."""
    return split(probs, *neighbours(atoms, support, even), support.shape[-1])


def project(atoms: Tensor, probs: Tensor, support: Tensor) -> Tensor:
    """Return the linear projection: (..., M), (..., M), sorted (N,) -> (..., N).

    Each atom is split between its two neighbours by distance. Mass is always kept, and so is the mean
    unless an atom lies outside the support.
    """
    if support.shape[-1] < 2 or not (support.diff() > 0).all():
        raise ValueError("the support needs at least 2 atoms, in increasing order")
    return interpolate(atoms, probs, support)


def gaussian_histogram(centre: Tensor, support: Tensor, width: float) -> Tensor:
    """Return a Gaussian of `width` grid spacings around `centre` (..., 1), binned on `support`: (..., N).

    This is HL-Gauss (Farebrother et al. 2024). On an uneven grid, the spacing is the local one.
    """
    left, share = neighbours(centre, support)
    edges = torch.arange(support.shape[-1] + 1, dtype=share.dtype, device=share.device) - 0.5
    mass = torch.erf((edges - (left + share)) / (width * 2**0.5)).diff(dim=-1)
    return mass / mass.sum(-1, keepdim=True)
