"""Small MDPs whose return distributions can be worked out on paper, and reading the table of any such MDP."""

from bisect import bisect
from contextlib import suppress
from itertools import accumulate
from math import isclose
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit
from pydantic import Field

from distq.component import Count, Int, Number, Proportion, Section
from distq.envs.base import Environment
from distq.envs.instance import Instance
from distq.errors import ConfigError

CHECKED_STEPS = 500

# For each state and action, the outcomes as (probability, next state, reward, terminated).
TransitionTable = list[list[list[tuple[float, int, float, bool]]]]


class Outcome(Section):
    """With `probability`, pays `reward` and moves to the state `to`, or ends the episode if there is none."""

    probability: Proportion = 1.0
    reward: Number = 0.0
    to: Int | None = Field(None, ge=0)


class Finite(Environment):
    """An MDP written out in the config: `states[s][a]` lists that action's outcomes. It starts in state 0."""

    self_contained: ClassVar[bool] = True

    states: list[list[list[Outcome]]] = Field(min_length=1)
    time_limit: Count = 100

    def make(self, render: bool = False) -> gym.Env:
        for state, actions in enumerate(self.states):
            if not actions or len(actions) != len(self.states[0]):
                raise ConfigError(f"env.states.{state} needs as many actions as every other state")
            for action, outcomes in enumerate(actions):
                if abs(sum(outcome.probability for outcome in outcomes) - 1) > 1e-6:
                    raise ConfigError(f"the probabilities of env.states.{state}.{action} do not sum to 1")
                if any((outcome.to or 0) >= len(self.states) for outcome in outcomes):
                    raise ConfigError(f"env.states.{state}.{action} leads to a state that is not there")
        return TimeLimit(_Table(self.states), self.time_limit)


class _Table(gym.Env):
    """Has the transition table `P` of Gymnasium's toy-text environments."""

    def __init__(self, states: list[list[list[Outcome]]]) -> None:
        self.P = [
            [[(o.probability, o.to or 0, o.reward, o.to is None) for o in outcomes] for outcomes in actions]
            for actions in states
        ]
        self.observation_space = gym.spaces.Discrete(len(states))
        self.action_space = gym.spaces.Discrete(len(states[0]))
        self.state = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = 0
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        outcomes = self.P[self.state][action]
        cumulative = list(accumulate(outcome[0] for outcome in outcomes))
        _, self.state, reward, ended = outcomes[bisect(cumulative, self.np_random.random() * cumulative[-1])]
        return self.state, reward, ended, False, {}


def read_table(instance: Instance) -> tuple[TransitionTable, np.ndarray] | None:
    """Return an environment's true table `P`, if it has one, and the chance of starting in each state."""
    spaces, bare = instance.spaces, instance.env.unwrapped
    first, count = spaces.parts[0].starts[0], spaces.parts[0].counts[0]
    raw: Any = getattr(bare, "P", None)
    scale = getattr(instance.environment, "reward_scale", 1)

    def outcomes(state: int, action: int) -> list[tuple[float, int, float, bool]]:
        listed = raw[first + state][spaces.action(action)]
        return [(float(chance), int(to) - first, float(paid) * scale, bool(end)) for chance, to, paid, end in listed]

    try:
        table = [[outcomes(state, action) for action in range(spaces.actions)] for state in range(count)]
    except (TypeError, ValueError, LookupError):  # there is no P, or it is something else
        return None
    if not instance.is_trusted and not _follows(instance, table):
        return None
    start = getattr(bare, "initial_state_distrib", None)
    if start is None:
        first_states = [_state(instance, instance.reset(seed).frame) for seed in range(100)]
        start = np.bincount(first_states, minlength=count) / 100
    return table, np.asarray(start)


def _follows(instance: Instance, table: TransitionTable) -> bool:
    """Return whether random steps have only outcomes that the table lists. A wrapper can make `P` untrue."""
    actions = np.random.default_rng(0).integers(instance.spaces.actions, size=CHECKED_STEPS)
    done = True
    with suppress(NotImplementedError):  # a table alone is enough to be solved
        for seed, action in enumerate(actions.tolist()):
            if done:
                state = _state(instance, instance.reset(seed).frame)
            step = instance.step(action)
            outcomes, state, done = table[state][action], _state(instance, step.frame), step.done
            paid = [reward for _, to, reward, end in outcomes if end == step.terminal and (end or to == state)]
            if not any(isclose(step.reward, reward, rel_tol=1e-5) for reward in paid):
                return False
    return True


def _state(instance: Instance, frame: np.ndarray) -> int:
    return int(frame.view(np.int64)[0]) - instance.spaces.parts[0].starts[0]
