"""One-step tasks in awkward units. The action that matches a cue of 0 or 1 pays 1."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Match(gym.Env):
    action_space = Discrete(2)

    def __init__(self, unit=1.0, offset=0.0, dtype="float64"):
        self.unit, self.offset = unit, offset
        self.observation_space = Box(-np.inf, np.inf, (1,), np.dtype(dtype).type)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.show(), {}

    def step(self, action):
        return self.show(), self.pay(action), True, False, {}

    def show(self):
        return np.array([self.offset + self.cue * self.unit], self.observation_space.dtype)

    def pay(self, action):
        return float(action == self.cue)


class Glitch(Match):
    def __init__(self, chance, reading):
        super().__init__(dtype="float32")
        self.chance, self.reading = chance, reading

    def show(self):
        return np.float32([self.reading]) if self.np_random.random() < self.chance else super().show()


class Ruin(Match):
    """A third action pays 2, or with some chance costs a million."""

    action_space = Discrete(3)

    def __init__(self, chance):
        super().__init__()
        self.chance = chance

    def pay(self, action):
        if action < 2:
            return super().pay(action)
        return -1e6 if self.np_random.random() < self.chance else 2.0


class Dial(Match):
    """The best action is 0.2, or under cue 1 it is 0.8."""

    action_space = Box(0, 1, (1,))

    def pay(self, action):
        return -abs(float(action[0]) - (0.2, 0.8)[self.cue])


class TwoKeys(Match):
    def __init__(self, flip=False):
        keys = ["noise", "goal"] if flip else ["goal", "noise"]
        self.observation_space = Dict([(key, Box(0, 1, (1,))) for key in keys])

    def show(self):
        return {"goal": np.float32([self.cue]), "noise": np.float32([self.np_random.integers(2)])}
