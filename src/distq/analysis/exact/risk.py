"""The best CVaR that any policy reaches on a finite MDP, and the true CVaR of an agent."""

from collections.abc import Callable
from math import floor, log10
from typing import NamedTuple

import torch
from torch import Tensor

from distq.analysis.exact.mdp import MDP
from distq.maths.distribution import Distribution

MOST_THRESHOLDS, MOST_TERMS = 4000, 2_000_000  # on the grid; and outcomes times thresholds
MOST_BRANCHES, MOST_STEPS = 20_000, 1000  # of the tree of an agent's episodes
NEGLIGIBLE = 1e-6


class Shortfall(NamedTuple):
    """The least expected shortfall E[max(b − G, 0)] from the start, over all policies, for each threshold b."""

    thresholds: Tensor
    least: Tensor

    def best_cvar(self, alpha: float) -> tuple[float, float]:
        """Return the best CVaR at `alpha`, and the lowest first threshold that reaches it."""
        values = self.thresholds - self.least / alpha
        index = int((values >= values.max() - 1e-9 * values.abs().max()).double().argmax())
        return float(values[index]), float(self.thresholds[index])


def least_shortfall(mdp: MDP) -> Shortfall | None:
    """Iterate over states and thresholds. Return None if the returns have no bound or the values do not settle.

    The thresholds' spacing is 1, 2 or 5 times a power of ten. So with γ = 1 and round rewards, nothing is interpolated.
    """
    if (bounds := mdp.bounds()) is None:
        return None
    finest = (bounds.high - bounds.low or 1) / max(200, min(MOST_THRESHOLDS, MOST_TERMS // mdp.reward.numel()))
    power = 10.0 ** floor(log10(finest))
    spacing = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= finest)
    thresholds = spacing * torch.arange(floor(bounds.low / spacing), floor(bounds.high / spacing) + 2).double()
    low, high = float(thresholds[0]), float(thresholds[-1])

    needed, discount = thresholds - mdp.reward[..., None], mdp.discount[..., None]  # (state, action, outcome, b)
    next_threshold = needed / discount.clamp(min=1e-300)
    position = (next_threshold.clamp(low, high) - low) / spacing
    left = position.long().clamp(max=len(thresholds) - 2)
    weight, index = position - left, mdp.next_state[..., None] * len(thresholds) + left
    beyond = (needed - discount * high).clamp(min=0)  # above the highest return, and at an end, all of it falls short

    least = torch.zeros(mdp.shape[0], len(thresholds), dtype=torch.float64)
    for _ in range(5000):
        next_shortfall = torch.lerp(least.take(index), least.take(index + 1), weight)
        previous, least = least, (mdp.probability[..., None] * (beyond + discount * next_shortfall)).sum(2).amin(1)
        if (least - previous).abs().max() <= 1e-7 * (high - low):
            return Shortfall(thresholds, mdp.start @ least)
    return None


def played_returns(mdp: MDP, act: Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]) -> Distribution | None:
    """Return the distribution of an agent's return, by following every branch. Return None if there are too many.

    `act` takes states, their previous thresholds and the last rewards to actions and the thresholds now.
    """
    states = mdp.start.nonzero()[:, 0]
    probs, totals = mdp.start[states], torch.zeros(len(states), dtype=torch.float64)
    thresholds, rewards, weight, ended = totals + torch.nan, totals, 1.0, []
    for _ in range(MOST_STEPS):
        actions, thresholds = act(states, thresholds.float(), rewards.float())
        rewards, continues = mdp.reward[states, actions], mdp.discount[states, actions] > 0  # (branch, outcome)
        probs, totals = probs[:, None] * mdp.probability[states, actions], totals[:, None] + weight * rewards
        weight *= float(mdp.discount.max())
        continues &= weight > NEGLIGIBLE
        ended.append(Distribution(totals[~continues], probs[~continues]))
        continues &= probs > 0
        # Branches that reach one state with one return also have one threshold, if they began with the same.
        still_needed = thresholds[:, None] - rewards
        columns = mdp.next_state[states, actions], totals.round(decimals=9), still_needed.float()
        branches, merged = torch.stack([column[continues].double() for column in columns], 1).unique(
            dim=0, return_inverse=True
        )
        probs = probs.new_zeros(len(branches)).index_add(0, merged, probs[continues])
        if probs.sum() < NEGLIGIBLE:
            return Distribution(*map(torch.cat, zip(*ended, strict=True)))
        if len(branches) > MOST_BRANCHES:
            break
        states, totals, thresholds = branches[:, 0].long(), branches[:, 1], branches[:, 2]
        rewards = torch.zeros_like(totals)
    return None
