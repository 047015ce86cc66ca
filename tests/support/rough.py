"""Environments with the faults that users' own have: `env=gym env.id=support.rough:Name-v0`."""

import os
import random
import signal
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from distq.envs.registered import Registered

DARK = np.zeros(1, np.float32)
RNG = np.random.default_rng()
WORLD = {"time": 0, "connected": False}


class Plain(gym.Env):
    """Shows nothing, and pays `pay()` for each of `length` steps."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)
    length = 1

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.show(), {}

    def step(self, action):
        self.time += 1
        return self.show(), self.pay(), self.time >= self.length, False, {}

    def show(self):
        return DARK

    def pay(self):
        return 1.0


class Noisy(Plain):
    """Pays draws from the generator that `source` names."""

    length = 7

    def __init__(self, source="numpy"):
        self.source, self.own = source, random.Random()
        self.torch = import_module("torch") if source == "torch" else None
        self.built = np.random.random() + random.random() + self.np_random.random()

    def pay(self):
        draws = {
            "python": random.random,
            "numpy": np.random.normal,
            "torch": lambda: self.torch.rand(()).item(),
            "module": RNG.random,
            "attribute": self.own.random,
            "np_random": self.np_random.random,
            "class_space": lambda: self.observation_space.sample().item(),
            "constructor": lambda: self.built,
        }
        return draws[self.source]()


class Seasons(Plain):
    """Episodes pay 1, 2, 3 and 6 in turn, after `wait` that pay nothing."""

    def __init__(self, wait=0):
        self.episode = -1 - wait

    def reset(self, *, seed=None, options=None):
        self.episode += 1
        return super().reset()

    def pay(self):
        return [1, 2, 3, 6][self.episode % 4] * (self.episode >= 0)


class Queue(Plain):
    """Uses up the list that it was given."""

    def __init__(self, prizes):
        self.prizes = prizes

    def pay(self):
        self.prizes.append(self.prizes.pop(0))
        return self.prizes[-1]


class OneClock(Plain):
    """All copies read one clock, which ends an episode at `length`."""

    def __init__(self, length=30, noise=False):
        self.length, self.noise = length, noise

    def reset(self, *, seed=None, options=None):
        WORLD["time"] = 0
        return self.show(), {}

    def step(self, action):
        WORLD["time"] += 1
        return self.show(), 1.0, WORLD["time"] >= self.length, False, {}

    def show(self):
        return np.float32([random.SystemRandom().random() * self.noise])


class OneTarget(Plain):
    """Its reset writes where Python cannot see, as to a library in C."""

    length = 40

    def reset(self, *, seed=None, options=None):
        os.environ["ROUGH_TARGET"] = str(self.np_random.integers(2))
        return super().reset()

    def pay(self):
        return float(os.environ["ROUGH_TARGET"])


class OneConnection(Plain):
    """Closing any copy disconnects all."""

    def __init__(self):
        WORLD["connected"] = True

    def pay(self):
        assert WORLD["connected"]
        return 1.0

    def close(self):
        WORLD["connected"] = False


class OneLicence(Plain):
    """The file `licence` lets one copy be open on the machine."""

    length = 30

    def __init__(self, licence, returned=True):
        self.licence, self.returned = Path(licence), returned
        self.licence.touch(exist_ok=False)

    def close(self):
        if self.returned:
            self.licence.unlink()


class OneServer(Plain):
    """All copies on the machine read one clock, in a file that `server` names."""

    def __init__(self, server):
        self.server = Path(f"{server}.clock")

    def reset(self, *, seed=None, options=None):
        self.server.write_text("0")
        return DARK, {}

    def step(self, action):
        self.server.write_text(str(now := int(self.server.read_text()) + 1))
        return np.float32([now / 100]), 1.0, now >= 30, False, {}


class Witness(Plain):
    """Writes its process's id into `folder`, and at its step `at` meets the `fate`. It pays 1 unless it has PyTorch."""

    length = 10

    def __init__(self, folder, fate=None, at=70):
        self.folder, self.fate, self.steps_left = Path(folder), fate, at
        (self.folder / f"{os.getpid()}.pid").touch()

    def pay(self):
        self.steps_left -= 1
        if self.steps_left == 0 and self.fate and not (self.folder / "met").exists():
            if self.fate != "always_die":
                (self.folder / "met").touch()
            getattr(self, self.fate)()
        return float("torch" not in sys.modules)

    def die(self):
        os.kill(os.getpid(), signal.SIGKILL)

    always_die = die

    def hang(self):
        simulator = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
        (self.folder / f"{simulator.pid}.pid").touch()
        (self.folder / "hanging").touch()
        simulator.wait()

    def divide(self):
        return 1 / 0


class Meeting(Plain):
    """Past its first `alone` steps, a step ends only once `copies` processes are in it."""

    def __init__(self, folder, copies, alone=60):
        self.folder, self.copies, self.steps = Path(folder), copies, -alone

    def pay(self):
        self.steps += 1
        if self.steps > 0:
            (self.folder / f"{self.steps}-{os.getpid()}").touch()
            deadline = time.monotonic() + 60
            while len(list(self.folder.glob(f"{self.steps}-*"))) < self.copies:
                assert time.monotonic() < deadline, "the copies take turns"
                time.sleep(0.001)
        return 1.0


class Market(Plain):
    """Pays 0 on the training split, and `prize` on any other."""

    def __init__(self, split="train", prize=1, size=1):
        self.split, self.prize, self.observation_space = split, prize, spaces.Box(0, 1 + len(split), (size,))

    def step(self, action):
        reward = self.prize * (self.split != "train")
        return DARK, reward, True, False, {"is_success": self.split != "train", "fee": np.float32([2.5])}


class NewTask(Plain):
    def __init__(self):
        self.prize = random.SystemRandom().random()

    def pay(self):
        return self.prize


class Loose(Plain):
    """Uses the API in the way that `habit` names."""

    def __init__(self, habit):
        self.habit = habit
        if habit in ("fractions", "whole_floats", "negative"):
            self.observation_space = spaces.Box(0, 255, (1,), np.uint8)
        if habit == "missing_key":
            self.observation_space = spaces.Dict(position=self.observation_space)
        if habit == "small_actions":
            self.action_space = spaces.MultiDiscrete([2, 3], np.int8)

    def reset(self, *, seed=None, options=None):
        return {"no_info": DARK, "missing_key": ({}, {})}.get(self.habit, (DARK, {}))

    def step(self, action):
        assert self.action_space.contains(action)
        if self.habit == "tensors":
            torch = import_module("torch")
            return torch.zeros(1), torch.tensor([2.0]), torch.tensor(True), None, {}
        return {
            "arrays": (DARK, np.array([[2.0]]), np.array([True]), [False], None),
            "whole_floats": ([200.0], 2, 1, 0, {}),
            "fractions": ([0.5], 2, True, False, {}),
            "negative": ([-1], 2, True, False, {}),
            "four_values": (DARK, 2, True, {}),
            "no_reward": (DARK, None, True, False, {}),
            "two_rewards": (DARK, np.ones(2), True, False, {}),
        }.get(self.habit, (DARK, 2, True, False, {}))


class OldReset(Plain):
    def reset(self):
        return DARK


class Centred(gym.ObservationWrapper):
    """A running mean, written by hand."""

    mean = 0.0

    def observation(self, observation):
        self.mean += 0.01 * (observation - self.mean)
        return observation - self.mean


def wrapped(wrapper, inside="CartPole-v1"):
    def frozen(env):
        env = wrappers.NormalizeObservation(env)
        env.update_running_mean = False
        return env

    own = {"Centred": Centred, "frozen": frozen, "doubled": lambda env: wrappers.TransformReward(env, lambda r: 2 * r)}
    return (own.get(wrapper) or getattr(wrappers, wrapper))(gym.make(inside, disable_env_checker=True))


class Unlit(Plain):
    """Claims to render, and gives nothing."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def render(self):
        return None


class Modeless(Unlit):
    def __init__(self):
        pass


class Road(Unlit):
    """Like highway-env, it draws nothing under SDL's dummy driver."""

    def render(self):
        return np.full((10, 10, 3), 200 * (os.environ["SDL_VIDEODRIVER"] != "dummy"), np.uint8)


class Priced(Plain):
    def __init__(self, path):
        self.path = Path(path)

    def pay(self):
        return float(self.path.read_text())


class NoLastMask(Plain):
    """The one legal action costs 1 for ever. Episodes are cut after 2 steps, where the mask is missing or empty."""

    def __init__(self, alternates=False, empty=False):
        self.alternates, self.empty = alternates, empty

    def reset(self, *, seed=None, options=None):
        return super().reset()[0], self.info()

    def step(self, action):
        self.time += 1
        return self.show(), -1.0, False, self.time == 2, self.info()

    def show(self):
        return np.float32([self.time % 2 * self.alternates])

    def info(self):
        if self.time < 2:
            return {"action_mask": np.arange(2) == self.show()}
        return {"action_mask": [0, 0]} if self.empty else {}


class OneDoor(Plain):
    """The observation's mask opens another door at each step, for each of `hands` entries of the action."""

    length = 5

    def __init__(self, hands=1):
        self.hands, self.action_space = hands, spaces.MultiDiscrete([4] * hands) if hands > 1 else spaces.Discrete(4)
        self.observation_space = spaces.Dict(action_mask=spaces.MultiBinary(4 * hands))

    def step(self, action):
        assert np.all(action == self.time % 4), "an illegal action"
        return super().step(action)

    def show(self):
        return {"action_mask": np.tile(np.int8(np.arange(4) == self.time % 4), self.hands)}


class Dial(Plain):
    """An action from 0 to `high` loses its distance from a fifth of `high`, as a share of `high`."""

    def __init__(self, high=1.0, dtype="float32"):
        self.action_space = spaces.Box(0, high, (1,), np.dtype(dtype).type)

    def step(self, action):
        assert self.action_space.contains(action)
        return DARK, -abs(action[0] / self.action_space.high[0] - 0.2), True, False, {}


class Trusted(Registered):
    @property
    def is_independent(self):
        return True


class Squashed(gym.ActionWrapper):
    action_space = spaces.Box(-np.inf, np.inf)

    def action(self, action):
        return 1 / (1 + np.exp(-action))


for kind in (Noisy, Seasons, OneClock, OneTarget, OneConnection, OneLicence, NewTask, Loose, wrapped):
    gym.register(f"{kind.__name__}-v0", kind)
for kind in (Queue, OldReset, Unlit, Modeless, Road, Priced, NoLastMask, OneDoor, Dial):
    gym.register(f"{kind.__name__}-v0", kind)
for kind in (OneServer, Witness, Meeting, Market):
    gym.register(f"{kind.__name__}-v0", kind)


def rough(name, **kwargs):
    return " ".join([f"env=gym env.id=support.rough:{name}-v0", *(f"+env.kwargs.{k}={v}" for k, v in kwargs.items())])
