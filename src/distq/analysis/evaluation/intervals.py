"""Estimates with their 95% intervals, from independent episodes or seeds."""

from math import isnan, nan, sqrt
from typing import NamedTuple

import numpy as np
import scipy  # it loads `special` on first use

CONFIDENCE = 0.95
FEWEST_IN_TAIL = 5  # episodes. The mean of fewer is far above the tail's true mean


class Estimate(NamedTuple):
    """A value and its interval. `low` and `high` are NaN where the data give no interval."""

    value: float = nan
    low: float = nan
    high: float = nan

    @property
    def has_interval(self) -> bool:
        return not isnan(self.low)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)


def t_interval(value: float, standard_error: float, freedom: float, error_rate: float = 1 - CONFIDENCE) -> Estimate:
    half = float(scipy.special.stdtrit(freedom, 1 - error_rate / 2) * standard_error)
    return Estimate(float(value), float(value) - half, float(value) + half)


def mean(samples: np.ndarray) -> Estimate:
    if len(samples) < 2:
        return Estimate(*map(float, samples))
    return t_interval(samples.mean(), deviation(samples) / sqrt(len(samples)), len(samples) - 1)


def deviation(samples: np.ndarray) -> float:
    """Return the standard deviation, which is exactly 0 for equal samples."""
    return float((samples - samples[0]).std(ddof=1)) if len(samples) > 1 else nan


def cvar(samples: np.ndarray, alpha: float) -> Estimate:
    """Return the mean of the worst `alpha` of the samples, or NaN if too few of them are in that tail.

    It is q − E[(q − X)⁺] / α at the α-quantile q (Rockafellar and Uryasev 2000), so its error is that of a mean.
    """
    in_tail = round(alpha * len(samples), 9)
    if in_tail < FEWEST_IN_TAIL:
        return Estimate()
    quantile = np.sort(samples)[min(int(in_tail), len(samples) - 1)]
    terms = quantile - (quantile - samples).clip(min=0) / alpha
    return t_interval(terms.mean(), deviation(terms) / sqrt(len(samples)), in_tail - 1)


def ratio(numerators: np.ndarray, denominators: np.ndarray, episodes: np.ndarray) -> Estimate:
    """Return the ratio of two sums over states, with an interval that is clustered by episode."""
    value, count = numerators.sum() / denominators.sum(), len(np.unique(episodes))
    if count < 2:
        return Estimate(float(value))
    residuals = np.bincount(episodes, numerators - value * denominators)
    return t_interval(value, sqrt(np.square(residuals).sum() * count / (count - 1)) / denominators.sum(), count - 1)


def proportion(hits: np.ndarray, episodes: np.ndarray) -> Estimate:
    """Return the fraction of hits, with Wilson's interval at the episodes' effective sample size."""
    share, low, _ = plain = ratio(hits.astype(float), np.ones(len(hits)), episodes)
    if not plain.has_interval:
        return plain
    count = len(np.unique(episodes))
    critical = float(scipy.special.stdtrit(count - 1, (1 + CONFIDENCE) / 2))
    variance = ((share - low) / critical) ** 2
    size = min(len(hits), share * (1 - share) / variance) if variance else count
    prior = critical**2 / size
    centre, half = share + prior / 2, sqrt(prior * share * (1 - share) + prior**2 / 4)
    return Estimate(share, (centre - half) / (1 + prior), (centre + half) / (1 + prior))


def number(value: float) -> str:
    """Format to three significant figures, or with the whole integer part. NaN gives an empty string."""
    if isnan(value):
        return ""
    return f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value + 0:.3g}"


def minus(text: str) -> str:
    """Give a negative number the typographic minus."""
    return f"−{text[1:]}" if text.startswith("-") else text


def with_interval(estimate: Estimate) -> str:
    value, low, high = (minus(number(end)) for end in estimate)
    return f"{value} [{low}, {high}]" if low else value
