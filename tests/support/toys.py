"""Environments for tests, as a user would bring them: `env=gym env.id=support.toys:Name-v0`."""

import os
import signal
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Counter(gym.Env):
    """Shows 0, 1, 2, … and pays `reward` for each step until `length`."""

    observation_space, action_space = spaces.Box(0, 1000, (1,)), spaces.Discrete(2)

    def __init__(self, length=3, reward=1.0, terminal=True):
        self.length, self.reward, self.terminal = length, reward, terminal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return np.float32([0]), {}

    def step(self, action):
        self.count += 1
        over = self.count >= self.length
        return np.float32([self.count]), self.reward, over and self.terminal, over and not self.terminal, {}


class Remote(Counter):
    """Takes a secret, as a simulator on a server would."""

    def __init__(self, secret_key):
        super().__init__()


class Lives(Counter):
    """Two lives, with rewards [4, 7] and [1]."""

    def step(self, action):
        observation, _, terminated, truncated, _ = super().step(action)
        return observation, [4, 7, 1][self.count - 1], terminated, truncated, {"life_lost": self.count == 2}


def first_seed_of(run_seed):
    """That of a run's first episode. Importing distq's `derive` would bring PyTorch into every worker."""
    return np.random.default_rng(np.random.SeedSequence(run_seed, spawn_key=(2, 0, 0))).integers(2**31 - 1)


class Trouble(Counter):
    """Misbehaves at its step `at`: in the run with seed `victim` or in all, and only once if given a `marker` file."""

    def __init__(self, trouble="none", at=150, victim=None, marker=None):
        super().__init__(length=10)
        self.trouble, self.at, self.victim, self.marker = trouble, at, victim, marker
        self.steps, self.first_seed = 0, None

    def reset(self, *, seed=None, options=None):
        self.first_seed = seed if self.first_seed is None else self.first_seed
        return super().reset(seed=seed)

    def step(self, action):
        observation, _, *rest = super().step(action)
        reward = self.np_random.random() + action
        self.steps += 1
        chosen = self.victim is None or self.first_seed == first_seed_of(self.victim)
        if self.steps != self.at or not chosen or (self.marker and Path(self.marker).exists()):
            return observation, reward, *rest
        if self.marker:
            Path(self.marker).touch()
        match self.trouble:
            case "raise":
                raise RuntimeError("the toy broke")
            case "exit":
                sys.exit()
            case "hang":
                time.sleep(600)
            case "SIGKILL" | "SIGTERM" | "SIGINT":
                os.kill(os.getpid(), signal.Signals[self.trouble])
            case "reward":
                reward = np.nan
            case "observation":
                observation[0] = np.inf
            case "huge":
                reward = 1e38
        return observation, reward, *rest


class Unrepeatable(Counter):
    def step(self, action):
        return np.random.default_rng().random(1, np.float32), *super().step(action)[1:]


class Shapes(gym.Env):
    """Any spaces. It checks that actions are its own."""

    OBSERVATIONS = (
        spaces.Discrete(4, start=-2),
        spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (3,))]),
        spaces.Dict(flags=spaces.MultiBinary(3), picture=spaces.Box(0, 255, (7, 7, 3), np.uint8), x=spaces.Box(0, 1)),
        spaces.Box(0, 255, (3, 40, 40), np.uint8),
        spaces.Box(-1, 1, (2, 5), np.float64),
        spaces.MultiDiscrete([2, 5]),
    )
    ACTIONS = (spaces.Discrete(3, start=5), spaces.MultiDiscrete([2, 3]))

    def __init__(self, observations=0, actions=0):
        self.observation_space, self.action_space = self.OBSERVATIONS[observations], self.ACTIONS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), float(np.sum(action)), True, False, {}


class Lights(gym.Env):
    """Three rounds, in each of which a picture has a light on one side. That side's action pays 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, size):
        self.observation_space, self.size = spaces.Box(0, 255, (size, size, 1), np.uint8), size

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rounds = 0
        return self.show(), {}

    def step(self, action):
        reward, self.rounds = float(action == self.side), self.rounds + 1
        return self.show(), reward, self.rounds == 3, False, {}

    def show(self):
        self.side, picture = self.np_random.integers(2), self.np_random.integers(0, 30, self.observation_space.shape)
        np.array_split(picture, 2, 1)[self.side][:] += 200
        return picture.astype(np.uint8)


class Matrix(Shapes):
    """Has numbered states, and a `P` that is no toy-text table."""

    P = np.full((2, 2, 2), 0.5)

    def __init__(self):
        self.observation_space, self.action_space = spaces.Discrete(2), spaces.Discrete(2)


class Narrowing(gym.Env):
    """Two steps. In the second, action 0 pays 1, and action 1 would pay 100 but is illegal. So Z at the start is 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, source="info"):
        self.source, self.observation_space = source, spaces.Discrete(2)
        if source == "observation":
            self.observation_space = spaces.Dict(state=spaces.Discrete(2), action_mask=spaces.MultiBinary(2))
        if source == "method":
            self.action_masks = self.mask

    def mask(self):
        return np.int8([[1, 1], [1, 0], [0, 0]][self.count])

    def show(self):
        state = min(self.count, 1)
        given = self.source == "info" or (self.source == "steps" and self.count)
        observation = {"state": state, "action_mask": self.mask()} if self.source == "observation" else state
        return observation, {"action_mask": self.mask()} if given else {}

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.show()

    def step(self, action):
        self.count += 1
        observation, info = self.show()
        return observation, [1.0, 100.0][action] * (self.count == 2), self.count == 2, False, info


class Strict(Narrowing):
    def step(self, action):
        assert self.mask()[action], "an illegal action"
        return super().step(action)


class Blind(Counter):
    """Pays 1 at each step, and shows nothing of the time."""

    def step(self, action):
        return np.float32([0]), *super().step(action)[1:]


class Cue(gym.Env):
    """The action that equals a random cue pays 1. The cue is faint, in an observation of the given `form`."""

    action_space = spaces.Discrete(2)
    FORMS = {  # noqa: RUF012
        "tiles": (spaces.Box(0, 255, (7, 7, 3), np.uint8), (3, 3, 0), 5, 1),
        "scales": (spaces.Box(-np.inf, np.inf, (2,)), 0, 0.5, 1e-3),
        "stack": (spaces.Box(0, 255, (4, 12, 12, 3), np.uint8), (3, 5, 5), 100, 100),
    }

    def __init__(self, form):
        self.observation_space, self.place, self.usual, self.step_up = self.FORMS[form]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        self.shown = np.full(self.observation_space.shape, self.usual, self.observation_space.dtype)
        if self.shown.ndim == 1:
            self.shown[1] = self.np_random.normal(5000, 1000)
        self.shown[self.place] += self.cue * self.step_up
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == self.cue), True, False, {}


class Throw(gym.Env):
    """One throw a in [0, 4] pays 2 − (a − 3)² ± a × `wind`, on a coin.

    The mean is best at a = 3, and the worse half at a = 3 − `wind`/2.
    """

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, wind=0.5, high=4.0):
        self.wind, self.action_space = wind, spaces.Box(0.0, float(high), (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([0]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        (a,) = action
        return np.float32([0]), 2 - (a - 3) ** 2 + self.np_random.choice([-1, 1]) * a * self.wind, True, False, {}


class Balance(Counter):
    """Each of three steps costs the square of its action, so only an agent with no noise has a return of 0."""

    observation_space, action_space = spaces.Box(0, 3, (1,)), spaces.Box(-1.0, 1.0, (1,))

    def step(self, action):
        self.reward = -(action[0] ** 2)
        return super().step(action)


class Unregistered(Counter):
    pass


class Doubled(gym.RewardWrapper):
    def __init__(self, env, plus=0):
        super().__init__(env)
        self.plus = plus

    def reward(self, reward):
        return 2 * reward + self.plus


TOYS = Narrowing, Strict, Blind, Cue, Throw, Balance, Counter, Lives, Trouble, Unrepeatable, Shapes, Lights, Matrix
for kind in TOYS:
    gym.register(f"{kind.__name__}-v0", kind)


def toy(name, **kwargs):
    return " ".join(
        [f"env=gym env.id=support.toys:{name}-v0", *(f"+env.kwargs.{key}={value}" for key, value in kwargs.items())]
    )
