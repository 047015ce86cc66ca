"""Intervals over seeds, and comparisons that name a false winner at most one time in twenty."""

from collections.abc import Sequence
from functools import cache
from math import comb, nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special, stats

CONFIDENCE = 0.95
RESAMPLES = 2000
FEWEST_SCORES = 3  # on each side of a contrast. Two runs that both collapse are too common


class Estimate(NamedTuple):
    """`low` and `high` are NaN where the seeds give no interval."""

    value: float = nan
    low: float = nan
    high: float = nan

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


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


def risk(episodes: np.ndarray) -> dict[str, float]:
    """The scores' deviation, and the mean of their worst tenth, in which one on the border counts in part."""
    weights = np.clip(0.1 * len(episodes) - np.arange(len(episodes)), 0, 1)
    return {
        "sd": float((episodes - episodes[0]).std(ddof=1)) if len(episodes) > 1 else nan,
        "cvar_10": float(np.average(np.sort(episodes), weights=weights)) if len(episodes) else nan,
    }


def gaps(groups: Sequence[np.ndarray], references: Sequence[np.ndarray]) -> list[Estimate]:
    """Each group's mean less its reference's, with intervals that hold for all pairs of groups at once (Games–Howell).

    All pairs, because the best is picked as the reference after the scores are seen. Variances may differ.
    """
    compared = sum(len(group) > 1 for group in groups)
    return [_gap(group, reference, compared) for group, reference in zip(groups, references, strict=True)]


def contrast(terms: Sequence[tuple[float, np.ndarray]], error_rate: float, usual_variance: float = 0.0) -> Estimate:
    """A weighted sum of groups' means, with Welch's interval. It misses the truth with the chance `error_rate`.

    Two seeds may agree by luck, as when both collapse, so they are taken to have at least the `usual_variance`.
    """
    value = sum(weight * float(scores.mean()) for weight, scores in terms)
    # Groups with the very same scores are one sample twice, as when a key has no effect at all.
    merged: dict[tuple[bool, bytes], tuple[float, np.ndarray]] = {}
    for weight, scores in terms:
        key = weight > 0, scores.tobytes()
        merged[key] = merged.get(key, (0, scores))[0] + weight, scores
    weights, groups = np.array([weight for weight, _ in merged.values()]), [scores for _, scores in merged.values()]
    counts = np.array([len(scores) for scores in groups])
    above, below = (sum(len(scores) for weight, scores in terms if sign * weight > 0) for sign in (1, -1))
    if counts.max() < 2 or min(above, below) < FEWEST_SCORES:
        return Estimate(value)
    spreads = np.array([scores.var(ddof=1) if len(scores) > 1 and np.ptp(scores) else 0.0 for scores in groups])
    spreads[counts == 2] = spreads[counts == 2].clip(min=usual_variance)
    variances = weights**2 * spreads / counts
    variances[spreads.argmax()] += spreads.max() * np.square(weights[counts == 1]).sum()  # lone seeds borrow it
    if not variances.any():
        # With no spread to go by, ask how often shuffling the seeds would part them this cleanly.
        return Estimate(value, value, value) if 2 / comb(above + below, above) < error_rate else Estimate(value)
    freedom = variances.sum() ** 2 / (variances**2 / np.maximum(counts - 1, 1)).sum()
    half = float(special.stdtrit(freedom, 1 - error_rate / 2)) * sqrt(variances.sum())
    return Estimate(value, value - half, value + half)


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
