"""Ways for a test to run distq: in this process, or through a command's real entry point."""

import csv
import json
import multiprocessing
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import pytest
import torch

from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.launch.config import files
from distq.launch.config.compose import composing
from distq.launch.config.overrides import as_meant
from distq.launch.config.preflight import Preflight
from distq.replay.batch import Sample
from distq.storage.job import Job
from distq.training import fit
from distq.training.progress import Progress

ROOT = Path(__file__).parents[2]
TINY = (
    "steps=300 env.num_envs=1 network.hidden=[16] agent.batch_size=8 agent.learning_starts=40 agent.train_every=4 "
    "agent.target_every=50 agent.epsilon.steps=100 replay.capacity=200 eval.every=100 eval.episodes=2 "
    "eval.max_steps=20 log.every=50 checkpoint.every=100 logger=none hardware.threads=1"
)

CARTPOLE = Spaces.of(gym.make("CartPole-v1"))

# Commands are forked from a process that has already made the slow imports.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "support.running",
        "distq.commands.train",
        "distq.maths.compiled",
        "distq.analysis.reports.report",
        "torch._dynamo",
    ]
)


def merged(*parts):
    """Overrides as a list. Of two with one key, the later counts."""
    return list({word.partition("=")[0]: word for part in parts for word in part.split()}.values())


def request(overrides="", config_dir=None):
    with composing(config_dir) as composer:
        return composer.request([as_meant(word) for word in merged(overrides)])


def checked(overrides="", config_dir=None):
    return Preflight().check(request(overrides, config_dir).config)


def refused_key(overrides, config_dir=None):
    with pytest.raises(ConfigError) as refusal:
        checked(overrides, config_dir)
    return refusal.value.key


def algorithm(overrides="", device="cpu"):
    found = checked(overrides)
    return found.settings.build_algorithm(found.spaces, found.settings.policy.read(found.spaces), torch.device(device))


def batch(*args, **kwargs):
    return sample(*args, **kwargs).batch(CARTPOLE)


def sample(seed=0, size=2, device="cpu", **numbers):
    """Of CartPole's observations."""
    frames = torch.randn(2, size, 1, 4, generator=torch.Generator().manual_seed(seed)).view(torch.uint8)
    values = {"action": [0] * size, "reward": [1] * size, "discount": [0.9] * size, "weight": [1] * size} | numbers
    return Sample(frames.to(device), torch.tensor(list(values.values())).float().to(device))


def job(path, overrides=""):
    return Job(checked(f"{TINY} {overrides}").settings.dump(), Path(path))


def train_pack(jobs, progress=None, device="cpu", callbacks=()):
    results = fit.train(jobs, torch.device(device), 1, progress or Progress(), callbacks=callbacks)
    return [results[one.path] for one in jobs]


def train(path, overrides="", progress=None, device="cpu", callbacks=()):
    return train_pack([job(path, overrides)], progress, device, callbacks)[0]


class Listener(Progress):
    def __init__(self):
        super().__init__()
        self.said = []

    def info(self, text):
        self.said.append(text)


class StopAt(Progress):
    """Asks for a stop at a step, as SIGTERM would."""

    def __init__(self, step):
        super().__init__()
        self.last = step

    def advance(self, step):
        self.step, self.stopping = step, 15 * (step >= self.last)


def result(path):
    return json.loads((Path(path) / "result.json").read_text())


def rows(path, name="metrics.csv"):
    with (Path(path) / name).open(newline="") as file:
        return list(csv.DictReader(file))


def column(path, name):
    return {int(row["step"]): float(row[name]) for row in rows(path) if row[name]}


def outcome(path):
    """All that two equal runs must share."""
    found = result(path)
    return found["status"], found["weights_sha256"], found["eval_return_mean"], found["updates"], rows(path)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


class Ended(NamedTuple):
    code: int
    text: str


class Command:
    """`distq-NAME ARGUMENTS`, started in a process of its own."""

    def __init__(self, cwd, name, *arguments, **environment):
        self.log = Path(tempfile.mkstemp(dir=cwd.parent, suffix=".out")[1])
        variables = dict(os.environ) | environment
        self.process = FORKS.Process(target=_enter, args=(cwd, name, list(map(str, arguments)), self.log, variables))
        self.process.start()
        self.pid = self.process.pid

    def wait(self, seconds=240):
        self.process.join(seconds)
        self.process.kill()
        return Ended(self.process.exitcode, self.log.read_text())


def command(cwd, name, *arguments, **environment):
    return Command(cwd, name, *arguments, **environment).wait()


def _enter(cwd, name, arguments, log, variables):
    multiprocessing.set_start_method(None, force=True)  # as in a process that a shell started
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.stdout.reconfigure(line_buffering=True)
    files.CONF = Path(variables.get("SHIPPED_CONF", files.CONF))  # stands in for another release's
    sys.argv = [f"distq-{name}", *arguments]
    import_module(f"distq.commands.{name}").main()
