from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import hydra
import pytest
import torch
from support.own_parts import Watcher
from support.running import TINY, merged, outcome, result, train
from support.toys import toy

import distq
from distq.errors import ConfigError
from distq.replay.buffer import ReplayBuffer
from distq.settings import Settings


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_trains_in_threads_as_the_command_does_and_returns_the_agent(tmp_path):
    def train_seed(seed):
        return distq.train(*merged(TINY, f"network.encoder=support.own_parts.Stateful steps=120 seed={seed}"))

    generator = torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(train_seed, range(2))
    assert torch.get_rng_state().equal(generator)
    train(tmp_path / "alone", "network.encoder=support.own_parts.Stateful steps=120 seed=1")
    assert outcome(first.folder) != outcome(second.folder) == outcome(tmp_path / "alone")
    assert (second.step, second.folder.parent) == (120, tmp_path / "outputs")


def test_a_name_continues_the_run_and_callbacks_are_objects():
    distq.train(*merged(TINY, "name=a steps=100"))
    assert distq.train(*merged(TINY, "name=a steps=200"), callbacks=[watcher := Watcher()]).step == 200
    assert [step for step, _ in watcher.events] == list(range(15, 40))


def test_a_launch_composes_and_parses_once_and_opens_one_copy_to_learn_the_spaces(monkeypatch):
    calls = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.update([name]) or original(*args, **kwargs))

    class Started(BaseException):
        pass

    def first_step(*_):
        raise Started

    for owner, name in [(hydra, "compose"), (Settings, "parse"), (gym, "make")]:
        count(owner, name)
    monkeypatch.setattr(ReplayBuffer, "add", first_step)
    with pytest.raises(Started):
        distq.train("logger=none", "env.num_envs=4")
    assert calls == {"compose": 1, "parse": 1, "make": 1 + 4}


def test_the_real_exception_is_raised():
    with pytest.raises(RuntimeError, match="the toy broke") as caught:
        distq.train(*merged(TINY, toy("Trouble", trouble="raise")))
    assert "toys.py" in str(caught.value.__cause__)
    with pytest.raises(ConfigError, match=r"Did you mean agent\.gamma"):
        distq.train("agent.gama=0.5")


def test_ctrl_c_saves_and_then_interrupts(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        distq.train(*merged(TINY, toy("Trouble", trouble="SIGINT"), "env.workers=0 name=a"))
    assert result(tmp_path / "outputs/a")["steps"] == 150
