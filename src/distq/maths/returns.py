"""Discounted returns along an episode."""

from collections.abc import Sequence

import numpy as np


def discounted(rewards: Sequence[float], discounts: Sequence[float], tail: float = 0.0) -> np.ndarray:
    """Return G_t = r_t + discount_t G_(t+1) for every step, where `tail` is the return after the last."""
    returns = np.empty(len(rewards))
    for step in reversed(range(len(rewards))):
        tail = returns[step] = rewards[step] + discounts[step] * tail
    return returns


def stored_returns(rewards: np.ndarray, bootstraps: np.ndarray, done: np.ndarray, gamma: float) -> np.ndarray:
    """Return G_t for every step of several environments. All arrays are (environment, step).

    Where play was only cut short, rewards are taken to go on at their average over the episode's second half. A return
    under a hundredth of the smallest reward, which is all that discounting leaves of a distant one, counts as 0.
    """
    is_last = np.zeros_like(done)
    is_last[:, -1] = True
    ends = np.flatnonzero(done | ~bootstraps | is_last)
    returns, discounts = rewards.astype(float).ravel(), np.full(rewards.size, gamma)
    smallest = np.abs(returns).min(where=returns != 0, initial=np.inf)
    if gamma < 1:
        halves = (np.diff(ends, prepend=-1) + 1) // 2
        totals = np.r_[0, returns.cumsum()]
        # Too little is known of an episode that has just begun for its average to stand for all that follows.
        counts = np.where(done.flat[ends], halves, np.maximum(halves, 1 / (1 - gamma)))
        averages = (totals[ends + 1] - totals[ends + 1 - halves]) / counts
        returns[ends] += bootstraps.flat[ends] * averages * gamma / (1 - gamma)
    discounts[ends] = 0
    reach = 1
    while discounts.max() > 1e-6:  # each pass doubles the steps that a return sums
        returns[:-reach] += discounts[:-reach] * returns[reach:]
        discounts[:-reach] *= discounts[reach:]
        reach *= 2
    return np.where(np.abs(returns) < smallest / 100, 0, returns).reshape(rewards.shape)
