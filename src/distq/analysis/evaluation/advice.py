"""Whether a categorical run's bounds suit the returns that it met."""

from math import ceil, floor, log10

from torch import Tensor

from distq.heads.support import Bounds
from distq.storage.folder import Row

BIASED = 0.02  # of the support's width
UNUSED = 2 / 3  # of the atoms


def advise(grid: Tensor, returns: Bounds, rows: list[Row], discount: float) -> dict[str, str] | None:
    """Return a `problem` (`clipped` or `unused`), a `message` and `overrides` to try, or None if all is well.

    Clipping takes `support/lost_mean` off every target. Bootstrapping repeats the loss, so it biases
    the values by up to that over 1 − `discount`. The message leaves the size to the evaluation, which measures it.
    """
    lost = [row["support/lost_mean"] for row in rows if "support/lost_mean" in row]
    if not lost:
        return None
    recent = lost[-max(1, len(lost) // 4) :]
    bias = sum(recent) / len(recent) / max(1 - discount, 1e-3)
    low, high = float(grid[0]), float(grid[-1])
    slack = BIASED * (high - low)
    # An untrained softmax has mass on the end atoms, which is clipped too. So the returns must agree.
    if (bias > slack and returns.high > high) or (bias < -slack and returns.low < low):
        problem = "clipped"
        side = "low" if bias > 0 else "high"
        message = f"The support [{low:g}, {high:g}] clips the targets, so the learned values are too {side}."
        if bias < 0:
            returns = Bounds(min(returns.low, low + bias), returns.high)
        else:
            returns = Bounds(returns.low, max(returns.high, high + bias))
    else:
        unused = float(((grid < returns.low) | (grid > returns.high)).double().mean())
        # Unless the returns span under half of the grid, there are too few atoms for other bounds to help.
        if unused <= UNUSED or not 0 < 1.1 * (returns.high - returns.low) <= (high - low) / 2:
            return None
        problem = "unused"
        message = f"{unused:.0%} of the atoms lie outside the returns seen, {returns.low:.3g} to {returns.high:.3g}."
    overrides = f"support.v_min={-_round_up(-returns.low) + 0:g} support.v_max={_round_up(returns.high):g}"
    return {"problem": problem, "message": message, "overrides": overrides}


def _round_up(extreme: float) -> float:
    """Add 5% and round up to two significant figures. Return 0 unless `extreme` is positive."""
    if extreme <= 0:
        return 0.0
    unit = 10.0 ** (floor(log10(1.05 * extreme)) - 1)
    return ceil(1.05 * extreme / unit) * unit
