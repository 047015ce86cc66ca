"""Discounted returns along an episode."""

from collections.abc import Sequence

import numpy as np


def discounted(rewards: Sequence[float], discounts: Sequence[float], tail: float = 0.0) -> np.ndarray:
    """G_t = r_t + discount_t G_(t+1) for every step, where `tail` is the return after the last."""
    returns = np.empty(len(rewards))
    for step in reversed(range(len(rewards))):
        tail = returns[step] = rewards[step] + discounts[step] * tail
    return returns
