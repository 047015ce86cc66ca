"""A researcher's own network, head and exploration."""

import numpy as np
import pytest
import torch
from support import own_parts
from support.running import Listener, StopAt, checked, column, job, outcome, result, rows, train, train_pack
from support.toys import Shapes, toy

import distq
from distq.analysis.reports.report import Report
from distq.errors import ConfigError
from distq.storage import checkpoint

STATEFUL = "network.encoder=support.own_parts.Stateful +network.encoder_kwargs.width=6"


@pytest.mark.parametrize(
    "also",
    [
        "head=qr head._target_=support.own_parts.Counting exploration._target_=support.own_parts.Sampling",
        "agent.target_tau=0.1 optimizer=rmsprop exploration._target_=support.own_parts.Cycling",
    ],
)
def test_any_module_resumes_exactly_whatever_else_drew_random_numbers(tmp_path, also):
    train(tmp_path / "left", f"{STATEFUL} {also}")
    torch.rand(3), np.random.random()
    train(tmp_path / "cut", f"{STATEFUL} {also}", StopAt(130))
    assert train(tmp_path / "cut", f"{STATEFUL} {also}")["exact_resume"]
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


def test_buffers_reach_the_target_and_the_agent_and_dropout_is_off_there(tmp_path):
    train(tmp_path, f"{STATEFUL} steps=252")  # one update after a sync
    saved, name = checkpoint.load(tmp_path / "checkpoints/resume.pt")["algorithm"], "encoder.module.layers.1"
    assert [saved[f"{each}.{name}.num_batches_tracked"] for each in ("online", "target")] == [53, 52]
    agent, observation = distq.load(tmp_path), [0.1, 0.2, 0, 0]
    assert agent.network.get_submodule(name).running_mean.equal(saved[f"online.{name}.running_mean"])
    assert agent.distribution(observation).probs.equal(agent.distribution(observation).probs)


def test_what_a_user_put_in_evaluation_mode_stays_so(tmp_path):
    train(tmp_path, "network.encoder=support.own_parts.Frozen")
    assert distq.load(tmp_path).network.encoder.module.running_mean.tolist() == [0] * 4


@pytest.mark.parametrize("index", range(len(Shapes.OBSERVATIONS)))
def test_an_encoder_gets_its_space_and_floats_in_that_shape(tmp_path, index):
    train(tmp_path, f"{toy('Shapes', observations=index)} network.encoder=support.own_parts.Spy steps=60")
    agent, space = distq.load(tmp_path), Shapes.OBSERVATIONS[index]
    agent.act(observation := space.sample())
    expected = torch.utils._pytree.tree_map(lambda leaf: torch.tensor(np.float32(leaf))[None], observation)
    assert agent.network.encoder.module.space == space
    torch.testing.assert_close(agent.network.encoder.module.given, expected)


def test_an_encoder_gets_ataris_four_frames_unscaled():
    found = checked("env=breakout network.encoder=support.own_parts.Spy replay.capacity=100")
    network = found.settings.build_network(found.spaces)
    network(torch.full((1, 4, 84, 84), 255, dtype=torch.uint8))
    assert (network.encoder.module.space.shape, network.encoder.module.given.max()) == ((4, 84, 84), 255)


def test_a_users_loss_runs_as_python_at_every_update_and_gives_the_captured_bits(tmp_path):
    own_parts.CALLS.clear()
    plain = train(tmp_path / "plain", "head=qr head._target_=support.own_parts.Inherits")
    assert len(own_parts.CALLS) == plain["updates"] == 65
    train(tmp_path / "captured", "head=qr head._target_=support.own_parts.Capturable", heard := Listener())
    assert (heard.said, outcome(tmp_path / "captured")) == ([], outcome(tmp_path / "plain"))


def test_a_heads_losses_follow_the_step_and_its_metrics_reach_the_report(tmp_path):
    train(tmp_path / "run", "head=qr head._target_=support.own_parts.Capturable")
    assert column(tmp_path / "run", "loss/fading")[300] == pytest.approx(1 - (252 + 300) / 2 / 1000)
    (row,) = rows(Report([tmp_path], tmp_path / "report").folder, "summary.csv")
    assert float(row["own/step_free"]) == 7


def test_a_weight_that_python_anneals_does_not_freeze_although_the_head_opted_in(tmp_path):
    train(tmp_path, "head=qr head._target_=support.own_parts.Annealed", heard := Listener())
    losses = column(tmp_path, "train/loss")
    assert losses[300] - losses[200] == 25  # the updates in 100 steps
    assert "differs from a plain call" in heard.said[0]


def test_a_pack_that_cannot_be_captured_still_gives_each_job_its_lone_result(tmp_path):
    overrides = "network.encoder=support.own_parts.Normed +network.encoder_kwargs.dropout=0.5 steps=120"
    train_pack([job(tmp_path / str(seed), f"{overrides} seed={seed}") for seed in range(2)], heard := Listener())
    train(tmp_path / "alone", f"{overrides} seed=1")
    assert "global generator" in heard.said[0]
    assert outcome(tmp_path / "1") == outcome(tmp_path / "alone")


def test_a_users_exploration_picks_the_actions(tmp_path):
    train(tmp_path, f"{toy('Counter', length=1000)} exploration._target_=support.own_parts.Cycling steps=20")
    actions = checkpoint.load(tmp_path / "checkpoints/resume.pt")["data"]["collector"]["envs"][0]["actions"]
    assert actions.tolist() == [0] * 6 + [1] * 7 + [0] * 7


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (
            "head=qr head._target_=support.own_parts.Summed",
            r"train/loss must be a tensor with a number for each sample",
        ),
        ("head=qr head._target_=support.own_parts.Boastful", "eval/return is one of distq's own columns"),
        ("exploration._target_=support.own_parts.Wild", r"choose must return 1 whole number(s) from 0 to 1"),
    ],
)
def test_a_wrong_result_of_a_users_code_stops_the_run(tmp_path, overrides, cause):
    assert cause in train(tmp_path, overrides)["error"]
    assert result(tmp_path)["status"] == "failed"


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("network.encoder=support.own_parts.Unflattened", r"must return a tensor \(batch, features\).*\(2, 1, 4\)"),
        (f"{STATEFUL} +network.encoder_kwargs.depth=2", "network.encoder=support.own_parts.Stateful: TypeError.*depth"),
        ("network.encoder=os.mkdir", "network.encoder: os.mkdir is not a subclass of torch.nn"),
        (
            "network.encoder=support.own_parts.Listed",
            "Listed.layers holds weights that would be neither trained nor saved",
        ),
        ("head=qr head._target_=support.own_parts.Misnamed", "extra_loss. Name it extra_losses"),
        ("network.encoder=natur", "Did you mean nature?"),
        ("+network.encoder_kwargs.width=2", "encoder_kwargs are for an encoder of your own"),
        ("head=qr head._target_=support.own_parts.Holding", "mixer would be neither trained nor saved"),
        ("+optimizer.weight_decy=0.1", "optimizer.weight_decy: .*Did you mean weight_decay?"),
        ("+optimizer.lr=0.1", "its rate is agent.lr"),
        ("+optimizer.betas=[2,0]", "refuses its arguments"),
        ("optimizer._target_=os.mkdir", "is not a subclass of torch.optim"),
        (
            "+callbacks.a._target_=support.own_parts.Spy",
            "callbacks.a: support.own_parts.Spy is not a subclass of pytorch_lightning",
        ),
        ("+callbacks.a._target_=support.own_parts.Watcher +callbacks.a.typo=1", "callbacks.a: .*typo"),
        ("+callbacks.a._target_=support.own_parts.Watcher hardware.capture=true", "hardware.capture=true would replay"),
        ("logger=tensorboard +logger.api_key=abc", "api_key would be saved with the config"),
        ("+trainer.max_epochs=3", "trainer.max_epochs: unknown key"),
    ],
)
def test_a_part_that_cannot_work_is_refused_before_training(overrides, cause):
    with pytest.raises(ConfigError, match=cause):
        checked(overrides)
