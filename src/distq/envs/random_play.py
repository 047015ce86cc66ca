"""Random play, to find out about an environment."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import count, islice
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TimeLimit

from distq.envs.masks import find_mask, legal_actions, random_action
from distq.envs.reach import layers
from distq.envs.spaces import Spaces
from distq.errors import BadInput

LONGEST_SEARCH = 20_000  # steps


class Event(NamedTuple):
    """A reset, which has a `length` of 0, or a step."""

    observation: Any
    length: int = 0
    reward: Any = None
    terminated: bool = False
    truncated: bool = False


def random_play(env: gym.Env, seed: int = 0, meanwhile: Callable[[], Any] = lambda: None) -> Iterator[Event]:
    """Without end, and within any action mask. `meanwhile` comes before each step."""
    spaces, actions = Spaces.of(env), deepcopy(env.action_space)
    actions.seed(seed)
    for episode in count(seed):
        observation, info = env.reset(seed=episode)
        yield (event := Event(observation))
        while not (event.terminated or event.truncated):
            meanwhile()
            action = actions.sample()
            with suppress(BadInput):  # whether a broken mask matters is for training to say
                if not spaces.is_continuous and (mask := find_mask(observation, info, env)) is not None:
                    legal = legal_actions(mask, spaces.action_counts)
                    action = spaces.action(random_action(actions.np_random.random(), spaces.actions, legal))
            observation, reward, *ends, info = env.step(int(action) if isinstance(action, np.integer) else action)
            yield (event := Event(observation, event.length + 1, reward, *ends))


def time_limit(env: gym.Env) -> int:
    """That of Gymnasium's TimeLimit, or else the step at which the environment truncates random play by itself."""
    if limits := [layer._max_episode_steps for layer in layers(env) if isinstance(layer, TimeLimit)]:
        return min(limits)
    for event in islice(random_play(env), LONGEST_SEARCH):
        if event.truncated:
            return event.length
    raise BadInput("env.finite_horizon=true needs a time limit, and random play met none. Give it as env.time_limit")
