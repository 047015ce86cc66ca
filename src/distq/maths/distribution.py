"""Finite distributions and their statistics."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Distribution(NamedTuple):
    """Point masses `probs` at `atoms`. The two broadcast to (..., atom), and atoms may be in any order."""

    atoms: Tensor
    probs: Tensor

    @classmethod
    def equal(cls, atoms: Tensor) -> "Distribution":
        """Return the distribution with the same mass on every atom."""
        count = atoms.shape[-1]
        return cls(atoms, atoms.new_full((count,), 1 / count))

    def full(self) -> "Distribution":
        """Return the distribution with both tensors broadcast to their common shape."""
        return Distribution(*torch.broadcast_tensors(self.atoms, self.probs))

    def sorted(self) -> "Distribution":
        atoms, probs = self.full()
        atoms, order = atoms.sort(-1)
        return Distribution(atoms, probs.gather(-1, order))

    def pooled(self) -> "Distribution":
        """Return the equally weighted mixture (atom,) of all the distributions in this batch."""
        atoms, probs = self.full()
        return Distribution(atoms.flatten(), probs.flatten() / probs.sum())

    def moved(self, reward: Tensor, discount: Tensor) -> "Distribution":
        """Return the distribution of `reward` + `discount` × Z. Both are (...)."""
        return Distribution(reward[..., None] + discount[..., None] * self.atoms, self.probs)

    def mean(self) -> Tensor:
        return (self.atoms * self.probs).sum(-1)

    def sample(self, uniform: Tensor) -> Tensor:
        """Return a draw (...) from each distribution, given `uniform` (...) in [0, 1)."""
        atoms, probs = self.full()
        return atoms.gather(-1, draw(probs, uniform)[..., None])[..., 0]

    def cvar(self, alpha: float) -> Tensor:
        """Return the mean of the worst `alpha` of the mass."""
        atoms, probs = self.sorted()
        below = probs.cumsum(-1) - probs
        return (atoms * torch.minimum(probs, (alpha - below).clamp(min=0))).sum(-1) / alpha

    def without_top(self, share: float) -> "Distribution":
        """Return the distribution without its highest `share` of mass. Equally weighted atoms are dropped whole."""
        atoms, probs = self.sorted()
        if self.probs.dim() == 1 and self.atoms.dim() > 1:
            return Distribution.equal(atoms[..., : max(1, round((1 - share) * atoms.shape[-1]))])
        below = probs.cumsum(-1) - probs
        return Distribution(atoms, torch.minimum(probs, (1 - share - below).clamp(min=0)) / (1 - share))

    def quantiles(self, levels: Tensor) -> Tensor:
        """Return the smallest atom at which the CDF reaches each of `levels` (L,): (..., L)."""
        atoms, probs = self.sorted()
        cdf = probs.double().cumsum(-1)
        # Without the slack, rounding would decide on which side of a jump a level that meets it falls.
        wanted = (levels.double() - 1e-7).expand(*cdf.shape[:-1], -1).contiguous()
        return atoms.gather(-1, torch.searchsorted(cdf, wanted).clamp(max=atoms.shape[-1] - 1))


def mixture(parts: Sequence[Distribution]) -> Distribution:
    """Return the equally weighted mixture of `parts`."""
    if len(parts) == 1:
        return parts[0]
    atoms = torch.cat([part.full().atoms for part in parts], -1)
    return Distribution(atoms, torch.cat([part.probs for part in parts], -1) / len(parts))


def lower_of(first: Distribution, second: Distribution) -> Distribution:
    """Return, in each place of a batch, the distribution whose mean is lower."""
    is_first = (first.mean() <= second.mean())[..., None]
    return Distribution(*(torch.where(is_first, *pair) for pair in zip(first, second, strict=True)))


def midpoints(count: int, like: Tensor | None = None) -> Tensor:
    """Return the levels (2i − 1)/2N, whose quantiles are W1-closest to a distribution (Dabney et al. 2018)."""
    like = torch.empty(0) if like is None else like
    return (torch.arange(count, dtype=like.dtype, device=like.device) + 0.5) / count


def draw(probs: Tensor, uniform: Tensor) -> Tensor:
    """Sample an index for each row of `probs` (..., K) from `uniform` (...) in [0, 1), never one of mass 0."""
    cdf = probs.cumsum(-1)
    return (cdf[..., :-1] / cdf[..., -1:] <= uniform[..., None]).sum(-1)
