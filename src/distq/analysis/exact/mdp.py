"""A toy-text transition table as tensors, and the Bellman operator on it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from distq.envs.base import Environment
from distq.envs.finite import read_table
from distq.envs.spaces import Spaces
from distq.envs.vector import open_copies
from distq.heads.support import Bounds
from distq.maths.distribution import Distribution


@dataclass(frozen=True)
class MDP:
    """A finite MDP. The first four fields are (state, action, outcome), padded with outcomes of probability 0."""

    probability: Tensor
    next_state: Tensor
    reward: Tensor
    discount: Tensor
    start: Tensor  # the probability of starting in each state

    @classmethod
    def from_table(cls, table: list[list[Any]], gamma: float, start: Tensor) -> Self:
        """Build the MDP from `table[s][a]`, which lists (probability, next state, reward, terminated)."""
        width = max(len(outcomes) for actions in table for outcomes in actions)
        padded = [
            [[*outcomes, *[(0, *outcomes[0][1:])] * (width - len(outcomes))] for outcomes in actions]
            for actions in table
        ]
        probability, next_state, reward, ended = torch.from_numpy(np.array(padded, float)).unbind(-1)
        probability = probability / probability.sum(-1, keepdim=True)
        return cls(probability, next_state.long(), reward, gamma * (1 - ended), start.double())

    @classmethod
    def of(cls, environment: Environment, spaces: Spaces, gamma: float, run_seed: int = 0) -> Self | None:
        """Return the MDP, or None without numbered states and a table `P`. Tables ignore masks and time limits."""
        if not spaces.is_tabular or spaces.action_shape or spaces.is_continuous or spaces.extras:
            return None
        with open_copies(environment, 1, run_seed, spaces) as (env,):
            if (model := env.call("apply", read_table)) is None:
                return None
        table, start = model
        return cls.from_table(table, gamma, torch.tensor(start))

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of states and of actions."""
        return self.reward.shape[0], self.reward.shape[1]

    def backup(self, z: Distribution, policy: Tensor) -> Distribution:
        """Return r + γZ(s', a') with a' from `policy` (state, action), with nothing projected or merged."""
        atoms, probs = mix(z, policy).full()
        target_atoms = self.reward[..., None] + self.discount[..., None] * atoms[self.next_state]
        return Distribution(target_atoms.flatten(2), (self.probability[..., None] * probs[self.next_state]).flatten(2))

    def bounds(self, policy: Tensor | None = None) -> Bounds | None:
        """Return the lowest and highest return after any action, then `policy` or anything. None if unbounded."""
        is_never_taken = torch.zeros(self.shape, dtype=torch.bool) if policy is None else policy == 0
        signs = torch.tensor([-1.0, 1.0], dtype=torch.float64)[:, None, None, None]
        highest = torch.zeros(2, *self.shape, dtype=torch.float64)
        for _ in range(20_000):
            value = highest.masked_fill(is_never_taken, -torch.inf).amax(-1)
            outcomes = signs * self.reward + self.discount * value[:, self.next_state]
            highest, previous = outcomes.masked_fill(self.probability == 0, -torch.inf).amax(-1), highest
            if torch.allclose(highest, previous, rtol=1e-9, atol=0):
                low, high = highest.amax((1, 2)).tolist()
                return Bounds(min(-low, 0), max(high, 0))
        return None


def mix(z: Distribution, policy: Tensor) -> Distribution:
    """Return Z(s), (state, atom), from Z(s, a) and the policy's probabilities."""
    if z.atoms.dim() == 1:  # one grid for all, so the probabilities add
        return Distribution(z.atoms, (policy[..., None] * z.probs).sum(1))
    atoms, probs = z.full()
    if (policy.amax(-1) == 1).all():
        chosen = torch.arange(len(policy)), policy.argmax(-1)
        return Distribution(atoms[chosen], probs[chosen])
    return Distribution(atoms.flatten(1), (policy[..., None] * probs).flatten(1)).sorted()
