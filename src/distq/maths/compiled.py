"""The quantile loss as one loop for each sample, which Numba compiles on import. `losses` has the formulas.

A sample's sums stay in the processor's cache, and its searches have no branches. Nothing compiled is kept on disk,
where many jobs would race for it.
"""

import numpy as np
from numba import njit


@njit("void(f8[::1], f8[::1], u8[::1])")
def _rank(ordered: np.ndarray, values: np.ndarray, below: np.ndarray) -> None:
    """Fill `below` with how many of `ordered` lie under each of `values`, by binary searches in lockstep."""
    below[:] = 0
    left = len(ordered)
    while left:
        probe, stride = np.uint64((left - 1) // 2), np.uint64((left + 1) // 2)
        for i in range(len(values)):
            below[i] += stride * np.uint64(ordered[below[i] + probe] < values[i])
        left //= 2


@njit("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f8, f4[:, ::1], f4[:, ::1])", error_model="numpy")
def quantile_terms(
    quantiles: np.ndarray, ordered: np.ndarray, levels: np.ndarray, kappa: float, value: np.ndarray, slope: np.ndarray
) -> None:
    """Fill in each quantile's loss, summed over the sorted targets, and its derivative. Arrays are (sample, atom)."""
    n, m = quantiles.shape[1], ordered.shape[1]
    shifts = np.array([-kappa, 0.0, kappa]) if kappa else np.zeros(1)
    targets, sums, squares = np.empty(m), np.zeros(m + 1), np.zeros(m + 1)
    x, below = np.empty(len(shifts) * n), np.empty(len(shifts) * n, np.uint64)
    for sample in range(len(quantiles)):
        centre, total, square = np.float64(ordered[sample, m // 2]), 0.0, 0.0
        for j in range(m):
            targets[j] = target = ordered[sample, j] - centre
            sums[j + 1] = total = total + target
            squares[j + 1] = square = square + target * target
        for k in range(len(shifts)):
            for i in range(n):
                x[k * n + i] = quantiles[sample, i] - centre + shifts[k]
        _rank(targets, x, below)
        for i in range(n):
            tau, theta = np.float64(levels[sample, i]), quantiles[sample, i] - centre
            if kappa:
                twice_h = dh = 0.0
                for place, weight in ((i, tau - 1), (n + i, 1 - 2 * tau), (2 * n + i, tau)):
                    under = below[place]
                    distance = under * x[place] - sums[under]
                    dh += weight * distance
                    twice_h += weight * (squares[under] + (distance - sums[under]) * x[place])
                loss, rise = twice_h / (2 * kappa) - tau * m * kappa / 2, dh / kappa
            else:
                loss, rise = below[i] * theta - sums[below[i]], np.float64(below[i])
            value[sample, i], slope[sample, i] = loss - tau * (m * theta - total), rise - tau * m
