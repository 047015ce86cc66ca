"""Runs are seeds of one setting, in the report and in wandb alike, only if nothing else differs."""

from dataclasses import replace

import pytest
from pytorch_lightning import Callback
from support.running import job, train, train_pack
from support.toys import toy
from support.wandb_files import offline_runs

from distq.analysis.reports.frames import KEYS, SETTING, read_runs
from distq.settings import Hardware
from distq.training.wandb_logger import group_name

BRIEF = "logger=wandb steps=10 eval.every=0"


class Scale(Callback):
    def __init__(self, factor):
        self.factor, self.calls = factor, 0

    def on_train_start(self, trainer, module):
        self.calls += 1


def pooled(folder):
    """Return the seeds of each setting, on which the report and wandb must agree."""
    groups = {}
    for run in offline_runs(folder):
        groups.setdefault(run.group, []).append(run.config["seed"])
    reported = sorted(read_runs([folder], print).groupby(SETTING)["seed"].agg(sorted))
    assert sorted(map(sorted, groups.values())) == reported
    return reported


def test_starting_weights_that_trained_on_in_between_are_another_setting(tmp_path):
    for seed, steps in enumerate([50, 50, 100]):
        train(tmp_path / "source", f"steps={steps}")
        train(tmp_path / f"runs/{seed}", f"{BRIEF} seed={seed} init={tmp_path / 'source'}")
    assert pooled(tmp_path / "runs") == [[0, 1], [2]]


def test_callbacks_from_python_and_their_arguments_are_part_of_a_setting(tmp_path):
    reused = Scale(0.5)
    for seed, callbacks in enumerate([[], [reused], [reused], [Scale(0.9)]]):
        train(tmp_path / str(seed), f"{BRIEF} seed={seed}", callbacks=callbacks)
    assert pooled(tmp_path) == [[0], [1, 2], [3]]


def test_the_precision_that_ran_counts_and_not_the_one_that_was_asked_for(tmp_path, monkeypatch):
    for seed, (asked, bf16) in enumerate([("auto", False), ("float32", False), ("auto", True)]):
        monkeypatch.setattr(Hardware, "uses_bf16", lambda self, device, bf16=bf16: bf16)
        train(tmp_path / str(seed), f"{BRIEF} seed={seed} hardware.precision={asked}")
    assert pooled(tmp_path) == [[0, 1], [2]]


def test_a_group_goes_by_the_setting_and_not_by_what_its_launch_swept(tmp_path):
    for seed, (n_step, title) in enumerate([(1, "head=c51"), (3, "head=c51"), (1, "agent.n_step=1")]):
        train_pack([replace(job(tmp_path / str(seed), f"{BRIEF} seed={seed} agent.n_step={n_step}"), title=title)])
    assert pooled(tmp_path) == [[0, 2], [1]]
    assert len({run.name for run in offline_runs(tmp_path)}) == 3


def test_a_users_environment_has_the_group_that_the_report_gives_it(tmp_path):
    train(tmp_path, f"{BRIEF} {toy('Counter')}")
    (keys,), (run,) = read_runs([tmp_path], print)[KEYS], offline_runs(tmp_path)
    assert (run.group, run.config["code"]["env"]) == (group_name(keys), keys["code.env"])


@pytest.mark.parametrize("part", ["env", "agent"])
def test_an_edit_of_the_users_code_is_another_group(tmp_path, monkeypatch, part):
    for seed, digest in enumerate("aab"):
        version = {"env": {}, "agent": {}, part: {"mine": digest}}
        monkeypatch.setattr("distq.storage.provenance.provenance", lambda *_, version=version: version)
        train(tmp_path / str(seed), f"{BRIEF} seed={seed}")
    assert pooled(tmp_path) == [[0, 1], [2]]
