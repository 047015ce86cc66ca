"""Where a categorical head's atoms lie."""

from math import ceil, log
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from distq.component import Number, Section
from distq.errors import InvalidCombination

Bound = Annotated[Number, Field(ge=-1e30, le=1e30)]  # atoms are float32

# The shares of the adaptive atoms that are spread over all returns, evenly over the usual ones, and by their density.
TAIL_SHARE, EVEN_SHARE, DENSE_SHARE = 0.15, 0.45, 0.4
BINS = 16  # of the histogram that gives that density. Finer atoms would claim more than bootstrapping can learn
MARGIN = 0.05  # beyond the returns, as a share of the usual returns' range
GLIDE = 0.3  # the share of the way to its new place that an atom moves at once


class Bounds(NamedTuple):
    low: float = 0.0
    high: float = 0.0


class Returns(NamedTuple):
    """What is known of a run's discounted returns."""

    seen: Bounds  # the extremes since the run began, with 0 between them
    held: Bounds  # the extremes in the replay now
    usual: np.ndarray  # the recent ones, without ruinous losses


class Support(Section):
    """A bound that is `None` follows the returns. Under `auto` spacing, the atoms between then follow them too."""

    v_min: Bound | None = None
    v_max: Bound | None = None
    spacing: Literal["auto", "linear", "symlog"] = "auto"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.v_min is not None and self.v_max is not None and self.v_min >= self.v_max:
            raise InvalidCombination(f"support.v_min ({self.v_min:g}) must be below support.v_max ({self.v_max:g})")
        return self

    @property
    def is_adaptive(self) -> bool:
        return self.spacing == "auto" and self.v_min is None and self.v_max is None

    def bounds(self, returns: Bounds) -> Bounds:
        """Return the given bounds. A missing one is the extreme return on that side, rounded outwards."""
        low = -_rung(-returns.low) if self.v_min is None else self.v_min
        high = _rung(returns.high) if self.v_max is None else self.v_max
        if low < high:
            return Bounds(low, high)
        # Nothing has been seen yet on the open side. Any width will do until something is.
        width = max(abs(low), abs(high)) or 1.0
        return Bounds(high - width, high) if self.v_max is not None else Bounds(low, low + width)

    def atoms(self, count: int, returns: Bounds) -> Tensor:
        ends = torch.tensor(self.bounds(returns), dtype=torch.float64)
        steps = torch.linspace(0, 1, count, dtype=torch.float64)
        if self.spacing != "symlog":
            return torch.lerp(ends[0], ends[1], steps).float()
        squashed = ends.sign() * ends.abs().log1p()
        grid = torch.lerp(squashed[0], squashed[1], steps)
        return (grid.sign() * grid.abs().expm1()).float()


def adaptive_atoms(count: int, returns: Returns, previous: Tensor | None = None) -> Tensor:
    """Place most atoms among the usual returns, and a few on a logarithmic scale out to the extremes.

    The `previous` atoms move only part of the way, so that Z changes gradually. The ends always hold the extremes.
    """
    low, high = np.quantile(returns.usual, [0.005, 0.995])
    size = max(abs(low), abs(high)) or np.abs(returns.usual).max() or np.abs(returns.held).max()
    centre, width = (low + high) / 2, max(high - low, MARGIN * size)

    def compress(values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - centre) / width)

    edges = centre + (0.5 + MARGIN) * width * np.linspace(-1, 1, BINS + 1)
    ends = np.array([returns.held.low - MARGIN * width, returns.held.high + MARGIN * width])
    knots = compress(np.r_[min(ends[0], edges[0]), edges, max(ends[1], edges[-1])])
    counts = np.histogram(np.clip(returns.usual, low, high), edges)[0]
    shares = TAIL_SHARE * np.diff(knots) / np.ptp(knots)
    shares[1:-1] += EVEN_SHARE / BINS + DENSE_SHARE * counts / counts.sum()
    places = np.interp(np.linspace(0, 1, count), np.r_[0, shares.cumsum()], knots)
    if previous is not None:
        places = GLIDE * places + (1 - GLIDE) * compress(previous.double().cpu().numpy())
    places[0], places[-1] = min(places[0], knots[0]), max(places[-1], knots[-1])
    atoms = (centre + width * np.sinh(places)).astype(np.float32)
    for index in range(1, count):  # rounding must not make two atoms equal
        atoms[index] = max(atoms[index], np.nextafter(atoms[index - 1], np.inf))
    return torch.from_numpy(atoms)


def _rung(extreme: float) -> float:
    """Return the first power of 1.25 that clears `extreme` by 5%, so that a bound moves rarely and leaves room."""
    return 1.25 ** ceil(log(1.05 * extreme, 1.25)) if extreme > 0 else 0.0
