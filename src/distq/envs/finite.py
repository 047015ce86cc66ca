"""Small MDPs whose return distributions can be worked out on paper."""

from bisect import bisect
from itertools import accumulate
from typing import Any

import gymnasium as gym
from gymnasium.wrappers import TimeLimit
from pydantic import Field

from distq.component import Count, Number, Section, Share, Whole
from distq.envs.base import Environment
from distq.errors import BadInput


class Outcome(Section):
    """With `probability`, pays `reward` and moves to the state `to`, or ends the episode if there is none."""

    probability: Share = 1.0
    reward: Number = 0.0
    to: Whole | None = Field(None, ge=0)


class Finite(Environment):
    """An MDP written out in the config: `states[s][a]` lists that action's outcomes. It starts in state 0."""

    states: list[list[list[Outcome]]] = Field(min_length=1)
    time_limit: Count = 100

    def make(self, render: bool = False) -> gym.Env:
        for state, actions in enumerate(self.states):
            if not actions or len(actions) != len(self.states[0]):
                raise BadInput(f"env.states.{state} needs as many actions as every other state")
            for action, outcomes in enumerate(actions):
                if abs(sum(outcome.probability for outcome in outcomes) - 1) > 1e-6:
                    raise BadInput(f"the probabilities of env.states.{state}.{action} do not sum to 1")
                if any((outcome.to or 0) >= len(self.states) for outcome in outcomes):
                    raise BadInput(f"env.states.{state}.{action} leads to a state that is not there")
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
