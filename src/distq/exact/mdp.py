"""A toy-text transition table as tensors, and the Bellman operator on it."""

from contextlib import closing, suppress
from dataclasses import dataclass
from math import isclose
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from distq.envs.base import Environment
from distq.envs.spaces import Spaces
from distq.heads.support import Bounds
from distq.maths.distribution import Distribution

CHECKED_STEPS = 500


@dataclass(frozen=True)
class MDP:
    """The first four are (state, action, outcome), padded with outcomes of probability 0."""

    probability: Tensor
    following: Tensor
    reward: Tensor
    discount: Tensor
    start: Tensor  # the chance of starting in each state

    @classmethod
    def from_table(cls, table: list[list[Any]], gamma: float, start: Tensor, reward_scale: float = 1) -> Self:
        """`table[s][a]` lists (probability, next state, reward, terminated)."""
        width = max(len(outcomes) for actions in table for outcomes in actions)
        padded = [
            [[*outcomes, *[(0, *outcomes[0][1:])] * (width - len(outcomes))] for outcomes in actions]
            for actions in table
        ]
        probability, following, reward, ended = torch.from_numpy(np.array(padded, float)).unbind(-1)
        probability = probability / probability.sum(-1, keepdim=True)
        return cls(probability, following.long(), reward * reward_scale, gamma * (1 - ended), start.double())

    @classmethod
    def of(cls, environment: Environment, spaces: Spaces, gamma: float, run_seed: int = 0) -> Self | None:
        """The MDP, if there are numbered states and a table `P`. A table knows no masks and no time limits."""
        if not spaces.is_tabular or spaces.action_shape or spaces.is_continuous or spaces.extras:
            return None
        with closing(environment.make_seeded(run_seed)) as env:
            raw: Any = getattr(env.unwrapped, "P", None)
            first, count = spaces.parts[0].starts[0], spaces.parts[0].counts[0]
            try:
                table = [
                    [
                        [(p, to - first, r, end) for p, to, r, end in raw[first + s][spaces.action(a)]]
                        for a in range(spaces.actions)
                    ]
                    for s in range(count)
                ]
            except (TypeError, ValueError, LookupError):  # there is no P, or it is something else
                return None
            scale = getattr(environment, "reward_scale", 1)
            if not environment.is_independent and not _follows(env, table, spaces, scale):
                return None
            start = getattr(env.unwrapped, "initial_state_distrib", None)
            if start is None:
                start = np.bincount([env.reset(seed=seed)[0] - first for seed in range(100)], minlength=count) / 100
        return cls.from_table(table, gamma, torch.tensor(start), scale)

    @property
    def shape(self) -> tuple[int, int]:
        """(states, actions)."""
        return self.reward.shape[0], self.reward.shape[1]

    def backup(self, z: Distribution, policy: Tensor) -> Distribution:
        """r + γZ(s', a') with a' from `policy` (state, action), with nothing projected or merged."""
        atoms, probs = mix(z, policy).full()
        moved = self.reward[..., None] + self.discount[..., None] * atoms[self.following]
        return Distribution(moved.flatten(2), (self.probability[..., None] * probs[self.following]).flatten(2))

    def bounds(self, policy: Tensor | None = None) -> Bounds | None:
        """The lowest and highest return after any action, then `policy` or anything. None if unbounded."""
        barred = torch.zeros(self.shape, dtype=torch.bool) if policy is None else policy == 0
        signs = torch.tensor([-1.0, 1.0], dtype=torch.float64)[:, None, None, None]
        highest = torch.zeros(2, *self.shape, dtype=torch.float64)
        for _ in range(20_000):
            value = highest.masked_fill(barred, -torch.inf).amax(-1)
            outcomes = signs * self.reward + self.discount * value[:, self.following]
            highest, previous = outcomes.masked_fill(self.probability == 0, -torch.inf).amax(-1), highest
            if torch.allclose(highest, previous, rtol=1e-9, atol=0):
                low, high = highest.amax((1, 2)).tolist()
                return Bounds(min(-low, 0), max(high, 0))
        return None


def _follows(env: gym.Env, table: list[list[Any]], spaces: Spaces, reward_scale: float) -> bool:
    """Whether random steps have only outcomes that the table lists. A wrapper or a subclass can make `P` untrue."""
    first, done = spaces.parts[0].starts[0], True
    with suppress(NotImplementedError):  # a table alone is enough to be solved
        for seed, action in enumerate(np.random.default_rng(0).integers(spaces.actions, size=CHECKED_STEPS).tolist()):
            if done:
                state = env.reset(seed=seed)[0] - first
            observation, reward, terminated, truncated, _ = env.step(spaces.action(action))
            outcomes, state, done = table[state][action], observation - first, terminated or truncated
            paid = [r * reward_scale for _, to, r, end in outcomes if end == terminated and (end or to == state)]
            if not any(isclose(float(reward), listed, rel_tol=1e-5) for listed in paid):
                return False
    return True


def mix(z: Distribution, policy: Tensor) -> Distribution:
    """Z(s), (state, atom), from Z(s, a) and the policy's probabilities."""
    if z.atoms.dim() == 1:  # one grid for all, so the probabilities add
        return Distribution(z.atoms, (policy[..., None] * z.probs).sum(1))
    atoms, probs = z.full()
    if (policy.amax(-1) == 1).all():
        chosen = torch.arange(len(policy)), policy.argmax(-1)
        return Distribution(atoms[chosen], probs[chosen])
    return Distribution(atoms.flatten(1), (policy[..., None] * probs).flatten(1)).sorted()
