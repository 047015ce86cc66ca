"""Intervals over seeds, and comparisons that name a false winner at most one time in twenty."""

from collections.abc import Callable, Sequence
from functools import cache
from math import comb, sqrt

import numpy as np
from scipy import stats

from distq.analysis.evaluation.intervals import CONFIDENCE, Estimate, t_interval

RESAMPLES = 2000
FEWEST_SCORES = 3  # on each side of a contrast. Two runs that both collapse are too common
FEWEST_PAIRS = 4  # seeds. Among fewer, collapses in different settings too often look like a steady difference


def contrast(signs: np.ndarray, scores: np.ndarray, error_rate: float, usual_variance: float = 0.0) -> Estimate:
    """Return the signed sum of a block's means, averaged over blocks, with an interval at this `error_rate`.

    `scores` is (block, term, seed), with NaN where a seed is missing. Runs with one seed may be alike, so each seed is
    one piece of evidence. Of two intervals, each at half the error rate, the narrower counts: that of the contrast
    within each seed, which gains where both sides share a seed's luck, and Welch's, which gains where they do not.

    Two seeds may agree by luck, as when both collapse, so they are taken to have at least the `usual_variance`.
    """
    present, weights, sides = ~np.isnan(scores), signs / len(scores), (signs > 0, signs < 0)
    counts, means = present.sum(-1), np.nanmean(scores, -1)
    value = float((weights * means).sum())
    seeds = np.array([present[:, side].any((0, 1)).sum() for side in sides])
    if seeds.min() < 2 or counts.max() < 2 or min(counts[:, side].sum() for side in sides) < FEWEST_SCORES:
        return Estimate(value)
    varies = np.nanmax(scores, -1) > np.nanmin(scores, -1)
    residuals = np.where(present & varies[..., None], scores - means[..., None], 0)
    spreads = np.square(residuals).sum(-1) / np.maximum(counts - 1, 1)
    unseen = np.select([counts == 1, counts == 2], [spreads.max(), (usual_variance - spreads).clip(min=0)])
    unseen *= weights**2 / counts
    errors = residuals * (weights / np.sqrt(counts * np.maximum(counts - 1, 1)))[..., None]
    variances = np.array([_variance(np.concatenate(errors[:, side])) + unseen[:, side].sum() for side in sides])
    if not variances.any():
        return _without_spread(value, seeds[0], seeds[1], error_rate)
    freedom = variances.sum() ** 2 / (variances**2 / (seeds - 1)).sum()
    estimates = [t_interval(value, sqrt(variances.sum()), freedom, error_rate / 2)]
    paired = _variance(errors.sum(1)) + unseen.sum()
    if seeds.min() >= FEWEST_PAIRS and paired > 1e-12 * variances.sum():
        estimates.append(t_interval(value, sqrt(paired), seeds.min() - 1, error_rate / 2))
    return min(estimates, key=lambda estimate: estimate.high)


def _variance(errors: np.ndarray) -> float:
    """Return the variance of a sum of (row, seed) errors. Correlation between rows may raise it, never lower it."""
    return max(np.square(errors.sum(0)).sum(), np.square(errors).sum())


def _without_spread(value: float, first: int, second: int, error_rate: float) -> Estimate:
    """Return a zero-width interval if a permutation test on so many seeds is significant, and else no interval."""
    return Estimate(value, value, value) if 2 / comb(first + second, first) < error_rate else Estimate(value)


def gap(group: np.ndarray, best: np.ndarray, compared: int) -> Estimate:
    """Return the difference of two means, with a Games–Howell interval for all pairs of `compared` groups.

    All pairs, because the best is picked as the reference after the scores are seen. Variances may differ.
    """
    gap, counts = float(group.mean() - best.mean()), np.array([len(group), len(best)])
    if group is best or counts.min() < 2:
        return Estimate(gap)
    variances = np.array([group.var(ddof=1), best.var(ddof=1)]) / counts
    if not np.ptp(group) and not np.ptp(best):
        return _without_spread(gap, len(group), len(best), 1 - CONFIDENCE)
    shares = variances / variances.sum()
    freedom = int(1e-9 + 1 / (shares**2 / (counts - 1)).sum())  # Welch's, rounded to the safe side
    half = _critical(compared, freedom) * sqrt(variances.sum() / 2)
    return Estimate(gap, gap - half, gap + half)


@cache
def _critical(groups: int, freedom: int) -> float:
    return float(stats.studentized_range.ppf(CONFIDENCE, groups, freedom))


def pooled_iqm(*tasks: np.ndarray) -> np.ndarray:
    """Return the mean of the middle half of all tasks' scores (..., seed)."""
    return stats.trim_mean(np.concatenate(tasks, -1), 0.25, axis=-1)


def stratified(tasks: Sequence[np.ndarray]) -> Estimate:
    return Estimate(*map(float, _bootstrap(pooled_iqm, tasks)))


def profile(tasks: Sequence[np.ndarray], thresholds: np.ndarray) -> np.ndarray:
    """Return the share of runs above each threshold, with its interval: (threshold, 3). Tasks count equally."""

    def shares(*samples: np.ndarray) -> np.ndarray:
        return np.mean([(sample[..., None] > thresholds).mean(-2) for sample in samples], 0)

    return _bootstrap(shares, tasks).T


def improvement(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> Estimate:
    """Return the probability that a run of `first` beats one of `second`, averaged over tasks. A tie counts half."""

    def probability(*samples: np.ndarray) -> np.ndarray:
        pairs = zip(samples[: len(first)], samples[len(first) :], strict=True)
        signs = [np.sign(left[..., None] - right[..., None, :]).mean((-1, -2)) for left, right in pairs]
        return (1 + np.mean(signs, 0)) / 2

    return Estimate(*map(float, _bootstrap(probability, [*first, *second])))


def _bootstrap(statistic: Callable[..., np.ndarray], samples: Sequence[np.ndarray]) -> np.ndarray:
    """Return the statistic and its interval, from resampling the seeds within each sample (Agarwal et al. 2021).

    A plain percentile interval is too narrow for few seeds, so it is expanded as a t interval would be.
    """
    value, fewest, rng = statistic(*samples), min(map(len, samples)), np.random.default_rng(0)
    if fewest < 2:
        return np.array([value, value * np.nan, value * np.nan])
    reach = sqrt(fewest / (fewest - 1)) * stats.t.ppf((1 + CONFIDENCE) / 2, sum(len(sample) - 1 for sample in samples))
    tail = max(stats.norm.sf(reach), 0.5 / RESAMPLES)
    resampled = statistic(*(rng.choice(sample, (RESAMPLES, len(sample))) for sample in samples))
    return np.array([value, *np.quantile(resampled, [tail, 1 - tail], axis=0)])
