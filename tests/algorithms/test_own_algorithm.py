"""A researcher's own algorithm."""

import subprocess
import sys

import gymnasium as gym
import pytest
import torch
from support.running import TINY, StopAt, algorithm, checked, column, merged, outcome, train

import distq
from distq.algorithms.base import Parts
from distq.algorithms.config import AgentConfig
from distq.algorithms.q_learning import QLearning
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.heads.quantile import Quantile
from distq.networks.network import NetworkConfig
from distq.replay.batch import Batch
from distq.storage import checkpoint


def test_q_learning_is_built_from_parts_with_no_hydra_and_no_environment():
    spaces = Spaces.between(gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2))
    agent = QLearning(Parts(spaces, Quantile(num_atoms=2), network=NetworkConfig(zero_output=True)))
    observation, ones = torch.zeros(1, 1), torch.ones(1)
    batch = Batch(observation, torch.tensor([1]), 4 * ones, 0.5 * ones, observation, ones)
    assert agent.loss(batch).item() == (0.25 + 0.75) * 4  # each quantile lies 4 below the target


@pytest.mark.parametrize(("period", "step", "updates"), [(4, 119, 4), (0.25, 101, 4), (0.1, 103, 30), (2.5, 110, 4)])
def test_updates_are_due_at_any_period(period, step, updates):
    config = AgentConfig(learning_starts=100, train_every=period)
    assert config.updates_by(step) == updates
    assert config.updates_by(config.step_of(updates) - 1) < updates <= config.updates_by(config.step_of(updates))


@pytest.mark.parametrize(
    "overrides",
    [
        "algorithm._target_=support.own_parts.RememberingQ replay=prioritized agent.train_every=0.5",
        "algorithm._target_=support.own_parts.RememberingQ +algorithm.weight=2 head=fqf hardware.capture=false",
        "algorithm._target_=support.own_parts.RememberingActor env=pendulum actor.hidden=[8] replay.sequence_length=3",
    ],
)
def test_all_that_a_subclass_adds_is_trained_and_resumes_exactly(tmp_path, overrides):
    overrides += " steps=150"
    train(tmp_path / "left", overrides)
    train(tmp_path / "cut", overrides, StopAt(90))
    assert train(tmp_path / "cut", overrides)["exact_resume"]
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")
    assert list(column(tmp_path / "left", "model/error")) == [50, 100, 150]
    bias = checkpoint.load(tmp_path / "left/checkpoints/resume.pt")["algorithm"]["model.bias"]
    assert bias > algorithm(overrides).model.bias + 0.01  # towards its target of 5


def test_a_saved_agent_needs_no_class_of_its_algorithm(tmp_path, monkeypatch):
    train(tmp_path, "algorithm._target_=support.own_parts.RememberingQ steps=60")
    monkeypatch.delattr("support.own_parts.RememberingQ")
    assert distq.load(tmp_path).act([0] * 4) in (0, 1)


@pytest.mark.parametrize(
    ("name", "cause"), [("Unsummed", "must return a scalar"), ("WithArray", "numpy"), ("Growing", "Growing.late")]
)
def test_a_broken_rule_stops_the_run_at_its_start(tmp_path, name, cause):
    ended = train(tmp_path, f"algorithm._target_=support.own_parts.{name}")
    assert (ended["status"], ended["steps"], cause in ended["error"]) == ("failed", 0, True)


@pytest.mark.parametrize(
    "overrides",
    [
        "algorithm._target_=support.own_parts.RememberingQ +algorithm.wieght=2",
        "algorithm._target_=support.own_parts.RememberingActor",
        "algorithm._target_=support.own_parts.Spy",
    ],
)
def test_an_algorithm_that_cannot_work_is_refused_before_training(overrides):
    with pytest.raises(ConfigError) as raised:
        checked(overrides)
    assert raised.value.key == "algorithm"


def test_without_capture_nothing_imports_the_speed_layer(tmp_path):
    overrides = merged(TINY, "steps=60 hardware.capture=false")
    script = f"import distq, sys; distq.train(*{overrides}); sys.exit(any('.accelerate' in m for m in sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_a_second_network_keeps_the_units_of_the_first_and_plain_state_is_saved(tmp_path):
    train(tmp_path, "algorithm._target_=support.own_parts.Twinned head=qr steps=100")
    state = checkpoint.load(tmp_path / "checkpoints/resume.pt")["algorithm"]
    units = [name for name in state if name.startswith("online.") and ("standardize" in name or "scale" in name)]
    assert len(units) > 2
    assert all(torch.equal(state[name], state[name.replace("online", "twins.0")]) for name in units)
    assert state["attributes"]["phase"] == ("later", 15)
