"""Wrappers, unregistered classes, finite horizons and scaling, through the config alone."""

import re

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from support import toys
from support.running import checked, train
from support.toys import toy

import distq
from distq.envs import registered
from distq.envs.spaces import Spaces
from distq.errors import ConfigError

LEARN = (
    "steps=1500 agent.train_every=1 agent.batch_size=32 agent.lr=0.01 agent.lr_scale.end=0.02 "
    "agent.lr_scale.steps=1500 network.hidden=[32] eval.every=0"
)


def test_wrappers_apply_in_order_around_a_class_that_is_not_registered(tmp_path):
    wrappers = "env.wrappers=[{_target_:support.toys.Doubled,plus:1},support.toys.Doubled]"
    assert train(tmp_path, f"env=gym env.id=support.toys:Unregistered {wrappers} steps=10")["eval_return_mean"] == 3 * 6


def test_a_wrapper_gets_a_shape_as_a_tuple():
    spaces = checked("env.wrappers=[{_target_:gymnasium.wrappers.ReshapeObservation,shape:[2,2]}]").spaces
    assert spaces.parts[0].shape == (2, 2)


def test_a_registered_id_wins_over_a_class_of_its_name():
    gym.register("Unregistered-v0", "support.toys:Counter", kwargs={"length": 7})
    try:
        assert registered._spec("support.toys:Unregistered").kwargs == {"length": 7}
    finally:
        del gym.registry["Unregistered-v0"]


def test_a_class_is_not_taken_for_another_modules_id_of_its_name(monkeypatch):
    monkeypatch.setitem(gym.registry, "Unregistered-v0", EnvSpec("Unregistered-v0", "other:Plain"))
    assert registered.load_entry("support.toys:Unregistered")[1] is toys.Unregistered


def test_a_class_that_is_defined_again_keeps_its_registration(monkeypatch):
    again = type("Counter", (toys.Counter,), {"__module__": "support.toys"})
    monkeypatch.setattr(toys, "Counter", again)
    spec, creator = registered.load_entry("support.toys:Counter")
    assert (spec.id, creator) == ("Counter-v0", again)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("env.wrappers=[os.system]", "not a subclass of gymnasium.core.Wrapper"),
        ("env.wrappers=[{plus:1}]", "needs a _target_"),
        ("env.wrappers=[{_target_:support.toys.Doubled,pluss:1}]", "support.toys.Doubled cannot wrap it"),
        ("env.wrappers=[gymnasium.wrappers.NormalizeObservation]", "network.normalize"),
        ("env=gym env.id=os:system", "not a subclass of gymnasium.core.Env"),
        ("env.channels=first", "no image"),
        (f"{toy('Counter')} env.finite_horizon=true", "env.time_limit"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(overrides, cause):
    with pytest.raises(ConfigError, match=cause):
        checked(overrides)


def test_minigrids_mission_is_refused_with_an_override_that_works():
    overrides = "env=gym env.id=minigrid:MiniGrid-Empty-5x5-v0"
    with pytest.raises(ConfigError, match="mission") as refusal:
        checked(overrides)
    cure = re.search("add '(.*)'", str(refusal.value))[1]
    assert checked(f"{overrides} {cure}").settings.recipe.kind == "grid"


@pytest.mark.parametrize("limit", ["+env.kwargs.length=99 env.time_limit=4", "+env.kwargs.length=4"])
def test_under_a_finite_horizon_the_return_is_the_time_left(tmp_path, limit):
    found = train(tmp_path, f"{toy('Blind', terminal=False)} {limit} env.finite_horizon=true agent.gamma=1 {LEARN}")
    agent = distq.load(tmp_path)
    means = agent.distributions([[0]] * 4, actions=[0] * 4, steps_left=[4, 3, 2, 1]).mean()
    assert means.tolist() == pytest.approx([4, 3, 2, 1], abs=0.15)
    assert (abs(found["evaluation"]["calibration/bias"]) < 0.1, agent.saved["grid"][-1] < 5.5) == (True, True)
    with pytest.raises(ConfigError, match="steps_left, from 4"):
        agent.act([0])


def test_an_export_takes_the_steps_left(tmp_path):
    train(tmp_path, "env.time_limit=5 env.finite_horizon=true head=qr steps=60")
    agent = distq.load(tmp_path)
    agent.export(tmp_path / "policy.onnx")
    inputs = {"observation": np.zeros((3, 4), np.float32), "steps_left": np.float32([5, 2, 1])}
    (atoms,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["atoms"], inputs)
    torch.testing.assert_close(torch.tensor(atoms), agent.distributions([[0] * 4] * 3, steps_left=[5, 2, 1]).atoms)


@pytest.mark.parametrize("form", ["tiles", "scales", "stack"])
def test_a_faint_cue_is_learned_whatever_its_space_declares(tmp_path, form):
    found = train(tmp_path, f"{toy('Cue', form=form)} {LEARN} agent.lr=0.001 eval.episodes=30")
    assert found["eval_return_mean"] == 1


@pytest.mark.parametrize(
    ("shape", "channels", "image", "frames"),
    [
        ((4, 12, 10, 3), "auto", (12, 10, 3), 4),
        ((4, 3, 12, 10), "auto", (12, 10, 3), 4),
        ((5, 5, 9), "auto", (5, 5, 9), 1),
        ((5, 5, 9), "first", (5, 9, 5), 1),
        ((4, 6, 9), "last", (4, 6, 9), 1),
    ],
)
def test_an_images_axes(shape, channels, image, frames):
    env = gym.Env()
    env.observation_space, env.action_space = gym.spaces.Box(0, 255, shape, np.uint8), gym.spaces.Discrete(2)
    (part,) = Spaces.of(env, channels=channels).parts
    assert (part.is_image, part.image_shape, part.frames) == (True, image, frames)
    assert Spaces.of(env, channels=None).parts[0].is_image == (frames == 1)  # as runs of format 1 saw it


def test_an_infinite_argument_reaches_the_environment_as_typed(tmp_path):
    train(tmp_path, f"{toy('Counter', length='inf')} steps=10")
    assert distq.load(tmp_path).settings.env.kwargs == {"length": float("inf")}
