"""Tasks on which the best mean and the best worst case need different policies."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

Outcome = tuple[Any, float, bool, bool, dict[str, Any]]


class Stakes(gym.Env):
    """In each round a stake wins `odds` times itself with some `chance`, or is lost. The agent sees only the round."""

    self_contained = True

    def __init__(self, rounds: int, stakes: list[float], chance: float, odds: float = 1, continuous: bool = False):
        """Set up the game. A `continuous` action is any stake from the lowest of `stakes` to the highest."""
        self.rounds, self.stakes, self.chance, self.odds, self.continuous = rounds, stakes, chance, odds, continuous
        self.observation_space = Discrete(rounds)
        self.action_space = Box(min(stakes), max(stakes), (1,)) if continuous else Discrete(len(stakes))
        self.P = [[self._outcomes(state, stake) for stake in stakes] for state in range(rounds)]
        self.round = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.round = 0
        return self.round, {}

    def step(self, action: Any) -> Outcome:
        win, loss = self._outcomes(self.round, float(action[0]) if self.continuous else self.stakes[action])
        _, self.round, reward, ended = win if self.np_random.random() < self.chance else loss
        return self.round, reward, ended, False, {}

    def _outcomes(self, state: int, stake: float) -> list[tuple[float, int, float, bool]]:
        following, ended = min(state + 1, self.rounds - 1), state + 1 == self.rounds
        return [(self.chance, following, self.odds * stake, ended), (1 - self.chance, following, -stake, ended)]


class Inventory(gym.Env):
    """A shop orders up to 5 of each of two products a day. They arrive after two days, and unmet demand is lost."""

    self_contained = True

    PRICES, COSTS, STORAGE_COSTS = np.array([1000, 1600]), np.array([600, 1100]), np.array([30, 60])
    MEAN_DEMANDS, SHELF = np.array([2.5, 1.5]), 20

    observation_space = Dict(stock=Box(0, SHELF, (2,)), ordered=Box(0, 5, (2,)))
    action_space = MultiDiscrete([6, 6])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.stock, self.ordered = np.array([4, 3]), np.array([2, 1])
        return self._observation(), {}

    def step(self, action: Any) -> Outcome:
        sales = np.minimum(self.np_random.poisson(self.MEAN_DEMANDS), self.stock)
        unsold = self.stock - sales
        profit = sales @ self.PRICES - action @ self.COSTS - unsold @ self.STORAGE_COSTS
        self.stock, self.ordered = (unsold + self.ordered).clip(max=self.SHELF), np.array(action)
        return self._observation(), float(profit), False, False, {}

    def _observation(self) -> dict[str, np.ndarray]:
        return {"stock": self.stock.astype(np.float32), "ordered": self.ordered.astype(np.float32)}
