"""Where a categorical head's atoms lie."""

from math import ceil, log
from typing import Annotated, Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from distq.component import Number, Section
from distq.errors import Impossible

Bound = Annotated[Number, Field(ge=-1e30, le=1e30)]  # atoms are float32


class Bounds(NamedTuple):
    low: float = 0.0
    high: float = 0.0


class Support(Section):
    """A bound that is `None` follows the returns that the agent sees."""

    v_min: Bound | None = None
    v_max: Bound | None = None
    spacing: Literal["linear", "symlog"] = "linear"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.v_min is not None and self.v_max is not None and self.v_min >= self.v_max:
            raise Impossible(f"support.v_min ({self.v_min:g}) must be below support.v_max ({self.v_max:g})")
        return self

    def bounds(self, returns: Bounds) -> Bounds:
        """The given bounds. A missing one is the seen return on that side, rounded outwards."""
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
        if self.spacing == "linear":
            return torch.lerp(ends[0], ends[1], steps).float()
        squashed = ends.sign() * ends.abs().log1p()
        grid = torch.lerp(squashed[0], squashed[1], steps)
        return (grid.sign() * grid.abs().expm1()).float()


def _rung(extreme: float) -> float:
    """The first power of 1.25 that clears `extreme` by 5%, so that a bound moves rarely and leaves room."""
    return 1.25 ** ceil(log(1.05 * extreme, 1.25)) if extreme > 0 else 0.0
