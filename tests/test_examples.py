import re
import runpy
import sys

import pytest
import torch
from support.running import (
    ROOT,
    TINY,
    Listener,
    StopAt,
    algorithm,
    batch,
    column,
    job,
    merged,
    outcome,
    train,
    train_pack,
)
from support.toys import toy

import distq
from distq.replay.batch import Sequence
from distq.storage import checkpoint

pytestmark = pytest.mark.presets


@pytest.fixture
def run(tmp_path, monkeypatch):
    def example(name, overrides):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, *merged(TINY, overrides)])
        return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")

    return example


def test_the_own_cnn_is_trained_by_adamw(run):
    agent = run("own_cnn.py", "steps=60 eval.episodes=1")["agent"]
    assert agent.network.encoder.module.layers[1].num_batches_tracked == 5
    assert (agent.settings.optimizer.name, agent.settings.optimizer.arguments) == ("adamw", {"weight_decay": 0.1})


def test_the_penalty_fades_and_the_metric_goes_on(run):
    folder = run("annealed_head.py", "head.anneal_steps=200")["agent"].folder
    assert [loss > 0 for loss in column(folder, "loss/crossing").values()] == [True] * 4 + [False] * 2
    assert 0 < column(folder, "quantiles/crossed")[300] < 1
    assert type(distq.load(folder).head).__name__ == "NonCrossing"


def test_the_study_finds_that_more_quantiles_come_closer(run, capsys):
    quick = "steps=2400 env.num_envs=8 agent.lr=0.02 agent.lr_scale.steps=2400 agent.batch_size=64 replay.capacity=2400"
    run("study.py", f"{quick} eval.every=0 checkpoint.every=0 log.every=0")
    few, some, many = map(float, re.findall(r"W1 is ([\d.]+)", capsys.readouterr().out))
    assert few >= 0.25 > some >= 1 / 16
    assert many < few / 2


def test_drq_shifts_each_stack_as_a_whole_and_repeats_its_edges(run):
    assert run("drq.py", "steps=60 eval.episodes=1 hardware.precision=float32")["agent"].step == 60
    agent, image = algorithm("algorithm._target_=drq.DrQ +algorithm.shift=1"), torch.arange(9).view(3, 3)
    padded = torch.nn.functional.pad(image[None], (1, 1, 1, 1), "replicate")[0]
    crops = {tuple(padded[y : y + 3, x : x + 3].flatten().tolist()) * 2 for y in range(3) for x in range(3)}
    assert set(map(tuple, agent.shifted(image.expand(200, 2, 3, 3)).flatten(1).tolist())) == crops


def test_resets_come_on_time_at_four_updates_a_step_also_in_a_pack(run, tmp_path):
    overrides = "steps=100 eval.every=0 +algorithm.every=80 agent.train_every=0.25"
    folder = run("resets.py", overrides)["agent"].folder
    assert column(folder, "resets/count") == {100: 2}  # the mean of resets 1, 2 and 3
    assert distq.load(folder).network.output.values.advantage.output.weight.abs().max() <= 16**-0.5  # as new
    own = f"{overrides} head=qr algorithm._target_=resets.Resetting"
    train_pack([job(tmp_path / str(seed), f"{own} seed={seed}") for seed in range(2)], heard := Listener())
    assert (heard.said, outcome(tmp_path / "0")) == ([], outcome(folder))


def test_lambda_returns_mix_the_targets_up_to_an_exploring_action(run):
    assert run("lambda_returns.py", "head=c51")["agent"].step == 300
    agent = algorithm("head=dqn network.zero_output=true algorithm._target_=lambda_returns.LambdaReturns")
    data, ones = batch(), torch.ones(2, 3)
    explored = torch.tensor([[False, False, False], [False, False, True]])
    data.sequence = Sequence(torch.zeros(2, 4, 4), 0 * ones.long(), ones, ones, ones.bool(), explored)
    halved_squares = torch.tensor([1, 4, 9]) / 2  # of the three targets' errors, since every Q is 0
    shares = torch.tensor([[0.2, 0.16, 0.64], [0.2, 0.8, 0]])
    assert agent.loss(data).item() == pytest.approx((shares @ halved_squares).mean().item())


def test_the_ensemble_keeps_one_member_for_each_episode(run, tmp_path):
    task = f"{toy('Blind', length=10)} agent.learning_starts=1000 eval.every=0"
    folder = run("ensemble.py", task)["agent"].folder
    saved = checkpoint.load(folder / "checkpoints/resume.pt")["data"]["collector"]["envs"][0]
    actions = saved["history"].view(30, 10)
    assert (actions == actions[:, :1]).all()
    assert actions.unique().tolist() == [0, 1]
    own = "head=qr head._target_=ensemble.Ensemble exploration._target_=ensemble.MemberPerEpisode"
    train(tmp_path / "left", own), train(tmp_path / "cut", own, StopAt(130)), train(tmp_path / "cut", own)
    assert outcome(tmp_path / "cut") == outcome(tmp_path / "left")


@pytest.mark.parametrize(
    ("page", "name", "overrides", "added"),
    [
        ("extending", "Auxiliary", "head=qr head._target_=page_Auxiliary.Auxiliary", "loss/spread"),
        ("extending", "Boltzmann", "exploration._target_=page_Boltzmann.Boltzmann", "train/q"),
        (
            "algorithms",
            "Predictive",
            "algorithm._target_=page_Predictive.Predictive replay.sequence_length=1",
            "model/error",
        ),
        ("extending", "Counts", "exploration._target_=page_Counts.Counts env=frozenlake", "train/q"),
        ("extending", "Optimist", "policy._target_=page_Optimist.Optimist", "train/q"),
        ("lightning", "WeightNorm", "+callbacks.norm._target_=page_WeightNorm.WeightNorm", "weights/norm"),
    ],
)
def test_the_classes_in_the_docs_train(tmp_path, monkeypatch, page, name, overrides, added):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    (tmp_path / f"page_{name}.py").write_text(next(block for block in blocks if f"class {name}(" in block))
    monkeypatch.syspath_prepend(tmp_path)
    assert train(tmp_path / "run", overrides)["updates"] == 65
    assert len(set(column(tmp_path / "run", added).values())) == 6
