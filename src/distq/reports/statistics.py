"""Intervals over seeds, and comparisons that name a false winner at most one time in twenty."""

from collections.abc import Sequence
from functools import cache
from math import comb, nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy import stats

CONFIDENCE = 0.95
RESAMPLES = 2000


class Estimate(NamedTuple):
    """`low` and `high` are NaN where the seeds give no interval."""

    value: float = nan
    low: float = nan
    high: float = nan


def margin(deviation: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Half the t interval of a mean. NaN for one seed."""
    return stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * deviation / np.sqrt(count)


def mean(scores: np.ndarray) -> Estimate:
    if len(scores) < 2:
        return Estimate(*scores)
    centre, half = float(scores.mean()), float(margin(scores.std(ddof=1), np.array(len(scores))))
    return Estimate(centre, centre - half, centre + half)


def iqm(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the middle half."""
    return stats.trim_mean(scores, 0.25, axis=axis)


def gaps_to_best(groups: Sequence[np.ndarray]) -> list[Estimate]:
    """Each group's mean less the highest, with intervals that hold for all pairs at once (Games–Howell).

    All pairs, because the best is picked after the scores are seen. Variances may differ.
    """
    best = max(groups, key=np.mean)
    compared = sum(len(group) > 1 for group in groups)
    return [_gap(group, best, compared) for group in groups]


def _gap(group: np.ndarray, best: np.ndarray, compared: int) -> Estimate:
    gap, counts = float(group.mean() - best.mean()), np.array([len(group), len(best)])
    if group is best or counts.min() < 2:
        return Estimate(gap)
    variances = np.array([group.var(ddof=1), best.var(ddof=1)]) / counts
    if not np.ptp(group) and not np.ptp(best):
        # With no spread to go by, ask how often shuffling the seeds would part them this cleanly.
        telling = 2 / comb(counts.sum(), counts[0]) < 1 - CONFIDENCE
        return Estimate(gap, gap, gap) if telling else Estimate(gap)
    shares = variances / variances.sum()
    freedom = int(1e-9 + 1 / (shares**2 / (counts - 1)).sum())  # Welch's, rounded to the safe side
    half = _critical(compared, freedom) * sqrt(variances.sum() / 2)
    return Estimate(gap, gap - half, gap + half)


@cache
def _critical(groups: int, freedom: int) -> float:
    return float(stats.studentized_range.ppf(CONFIDENCE, groups, freedom))


def stratified(tasks: Sequence[np.ndarray]) -> Estimate:
    """The IQM over all tasks' seeds, with a bootstrap that resamples within tasks (Agarwal et al. 2021).

    A plain percentile interval is too narrow for few seeds, so it is expanded as a t interval would be.
    """

    def pooled(*samples: np.ndarray, axis: int = -1) -> np.ndarray:
        return iqm(np.concatenate(samples, axis), axis)

    if (fewest := min(map(len, tasks))) < 2:
        return Estimate(float(pooled(*tasks)))
    reach = sqrt(fewest / (fewest - 1)) * stats.t.ppf((1 + CONFIDENCE) / 2, sum(len(task) - 1 for task in tasks))
    level = min(2 * stats.norm.cdf(reach) - 1, 1 - 1 / RESAMPLES)
    found = stats.bootstrap(tasks, pooled, n_resamples=RESAMPLES, confidence_level=level, method="percentile", rng=0)
    return Estimate(float(pooled(*tasks)), *map(float, found.confidence_interval))
