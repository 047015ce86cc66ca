import re
import runpy
import sys

import pytest
from running import ROOT, TINY, column, merged, train

import distq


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


@pytest.mark.parametrize(
    ("page", "name", "overrides", "added"),
    [
        ("extending", "Auxiliary", "head=qr head._target_=page_Auxiliary.Auxiliary", "loss/spread"),
        ("extending", "Boltzmann", "exploration._target_=page_Boltzmann.Boltzmann", "train/q"),
        ("lightning", "WeightNorm", "+callbacks.norm._target_=page_WeightNorm.WeightNorm", "weights/norm"),
    ],
)
def test_the_classes_in_the_docs_train(tmp_path, monkeypatch, page, name, overrides, added):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    (tmp_path / f"page_{name}.py").write_text(next(block for block in blocks if f"class {name}(" in block))
    monkeypatch.syspath_prepend(tmp_path)
    assert train(tmp_path / "run", overrides)["updates"] == 65
    assert len(set(column(tmp_path / "run", added).values())) == 6
