"""Locations and scales that a few extreme values cannot move. Each is equivariant under a change of units."""

import numpy as np

OUTLIER = 20  # typical distances from the median, beyond which a value is left out
FURTHEST = 5  # spreads from the centre that any other value may lie, so that a rare flag does not become huge
RUINOUS = 30  # times the size of the best returns, beyond which a loss is left out


def centre_and_spread(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of each column of `sample` (row, column), without its outliers.

    A constant column has a spread of 0. Bytes are bounded, and so have no outliers.
    """
    columns = np.ascontiguousarray(sample.T, float)
    if sample.dtype == np.uint8:
        kept: np.ndarray | bool = True
    else:
        distances = np.abs(columns - np.median(columns, axis=1, keepdims=True))
        kept = distances <= OUTLIER * _typical_distance(distances)
    low, high = columns.min(1, where=kept, initial=np.inf), columns.max(1, where=kept, initial=-np.inf)
    centre = np.clip(columns.mean(1, where=kept), low, high)  # rounding could move a constant's mean off it
    reach = np.maximum(high - centre, centre - low)
    return centre, np.clip(columns.std(1, where=kept), reach / FURTHEST, reach)


def _typical_distance(distances: np.ndarray) -> np.ndarray:
    """Return each row's ninth decile or, where most distances are 0, the median of the others."""
    ordered, count = np.sort(distances), distances.shape[1]
    zeros = (ordered == 0).sum(1, keepdims=True)
    rank = np.maximum(int(0.9 * count), (zeros + count - 1) // 2)
    return np.take_along_axis(ordered, rank, 1)


def without_ruin(returns: np.ndarray, size: float = 0.0) -> np.ndarray:
    """Leave out the losses that dwarf both the best tenth of the returns that are not 0, and a `size` known before.

    An agent learns to avoid such losses, however common they are at first. It must resolve what remains.
    """
    ordered = np.sort(returns[returns != 0])
    if not len(ordered):
        return returns
    best = ordered[int(0.88 * len(ordered)) : int(0.98 * len(ordered)) + 1]
    return returns[returns >= -RUINOUS * max(np.abs(best).mean(), size)]


def typical_size(returns: np.ndarray) -> float:
    """Return the mean size of the returns that are not 0, without the highest fiftieth. If all are 0, so is this."""
    ordered = np.sort(returns[returns != 0])
    return float(np.abs(ordered[: int(0.98 * len(ordered)) + 1]).mean()) if len(ordered) else 0.0
