"""Folders that releases wrote, kept as they were."""

import json
import shutil

import numpy as np
import pytest
import torch
from support.running import ROOT, StopAt, column, command, merged, result, train, train_pack
from torch.nn.functional import conv2d

import distq
from distq.analysis.reports.report import Report
from distq.errors import ConfigError
from distq.settings import Settings
from distq.storage import checkpoint
from distq.storage.folder import RunFolder
from distq.storage.job import Job
from distq.storage.migrations import from_1

pytestmark = pytest.mark.presets

STORED = ROOT / "tests/storage"
PICTURE = torch.tensor([[19, 15, 208, 209], [1, 2, 200, 205], [24, 19, 227, 215], [18, 29, 221, 218]])[..., None]


def copy_of(stored, tmp_path):
    folder = shutil.copytree(STORED / stored, tmp_path / "run")
    path = folder / "config.yaml"
    path.write_text(path.read_text().replace("toys:", "support.toys:"))  # where its environment is now
    return folder


@pytest.mark.parametrize("stored", ["format-1", "format-1-iqn", "format-1-pictures"])
def test_a_stored_folder_opens_whole_and_continues(tmp_path, stored):
    folder = copy_of(stored, tmp_path)
    before, config = column(folder, "train/loss"), RunFolder(folder).config()
    assert distq.load(folder, "best").step in column(folder, "eval/return")
    if result(folder)["status"] == "finished":
        assert Report([folder], tmp_path / "report").table["mean"][0] == result(folder)["eval_return_mean"]
    assert Settings.parse(config).dump() == config  # so a sweep finds the job's folder again
    continued = train_pack([Job(config | {"steps": 400}, folder)])[0]
    assert (continued["updates"], continued["exact_resume"]) == (90, False)  # it was begun by another release
    assert before.items() < column(folder, "train/loss").items()


def test_a_stored_agent_predicts_what_its_own_release_did():
    atoms, _ = distq.load(STORED / "format-1-pictures").distribution(PICTURE.numpy())
    assert atoms.flatten().tolist() == pytest.approx([-0.6031, -0.6624, -0.0994, -0.1429, 0.2638, 0.1255], abs=1e-4)


def test_the_optimizer_the_target_and_the_replay_are_carried_over(tmp_path):
    folder = copy_of("format-1-pictures", tmp_path)
    old = torch.load(folder / "checkpoints/resume.pt")["learner"]
    frames = {path.name: path.read_bytes() for path in folder.glob("checkpoints/replay/*")}
    config = RunFolder(folder).config()
    train_pack([Job(config | {"steps": 120}, folder)], StopAt(121))  # it is saved again where it stood
    new = checkpoint.load(folder / "checkpoints/resume.pt")
    assert (new["format"], new["algorithm"]["attributes"]["updates"]) == (4, 20)
    assert frames == {path.name: path.read_bytes() for path in folder.glob("checkpoints/replay/*")}
    assert new["algorithm"]["target.hidden.0.layer.weight"].equal(old["target"]["hidden.0.weight"].T)
    # The filters' 9 × 16 weights and 16 biases come first in the stored row, and then this layer's 64 × 5.
    adam = new["algorithm"]["attributes"]["optimization"]["state"]["online.hidden.0.layer.weight"]
    for moment in ("exp_avg", "exp_avg_sq"):
        assert adam[moment].equal(old["optimizer"][moment][160:480].view(64, 5).T)
    assert adam["step"] == 20


def test_a_stored_convolution_keeps_its_effect():
    filters, image = torch.arange(24.0).view(2, 2, 2, 3), torch.arange(12.0).view(2, 2, 3)  # both are channels-last
    saved = {"config": {"head": {}}, "policy": None, "weights": {"encoder.encoders.0.net.convs.1.weight": filters}}
    weight = from_1.agent(saved)["weights"]["encoder.encoders.0.net.convs.1.layer.weight"]
    assert conv2d(image.movedim(-1, 0), weight).flatten().equal((filters * image).sum((1, 2, 3)))


# The commands that made the folders of format 2, and what 0.4.0 itself answered for these observations.
KNOWN = json.loads((STORED / "format-2/known.json").read_text())
OBSERVATIONS = {
    "vector": [0.02, -0.3, 0.05, 0.9],
    "grid": np.arange(400).reshape(10, 10, 4) % 7 == 0,
    "atari": (np.arange(4 * 84 * 84).reshape(4, 84, 84) % 251).astype(np.uint8),
    "actor": [0.6, -0.8, 2.0],
    "cvar": 0,
}


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_an_agent_of_format_2_gives_the_same_z_and_action(name):
    agent, known = distq.load(STORED / "format-2" / name), KNOWN[name]
    atoms, probs = agent.distribution(OBSERVATIONS[name])
    assert atoms.flatten().tolist() == pytest.approx(known["atoms"], abs=1e-5)
    assert probs.flatten().tolist() == pytest.approx(known["probs"], abs=1e-6)
    assert agent.act(OBSERVATIONS[name]) == pytest.approx(known["action"], abs=1e-5)


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_the_command_that_started_a_run_of_format_2_continues_it(tmp_path, name):
    folder = shutil.copytree(STORED / "format-2" / name, tmp_path / "outputs/run")
    before, scores = result(folder), column(folder, "eval/return")
    assert distq.load(folder, "best").step in scores
    ended = command(tmp_path, "train", *merged(KNOWN[name]["command"], f"name=run steps={before['steps'] + 40}"))
    assert ended.code == 0, ended.text
    assert "did not repeat itself" not in ended.text
    assert result(folder)["updates"] == before["updates"] + 10
    assert scores.items() <= column(folder, "eval/return").items()


def test_an_actor_of_format_3_acts_as_it_did_and_continues_without_twins(tmp_path):
    folder = shutil.copytree(STORED / "format-3/actor", tmp_path / "outputs/run")
    known = json.loads((STORED / "format-3/known.json").read_text())
    assert distq.load(folder).act(OBSERVATIONS["actor"]) == pytest.approx(known["action"], abs=1e-5)
    ended = command(tmp_path, "train", *merged(known["command"], "name=run steps=340"))
    assert ended.code == 0, ended.text
    assert result(folder)["updates"] == 75
    assert not distq.load(folder, "best").network.twins


def test_a_sweep_of_format_2_is_reported_and_continued(tmp_path):
    folder = shutil.copytree(STORED / "format-2/sweep", tmp_path / "multirun/sweep")
    assert distq.results(folder).groupby("head")["score"].mean().to_dict() == {"c51": 14.25, "qr": 12}
    ended = command(tmp_path, "train", "-m", *merged(KNOWN["sweep"]["command"], "name=sweep steps=120"))
    assert ended.code == 0, ended.text
    updates = {path.parent.name: result(path.parent)["updates"] for path in folder.glob("*/result.json")}
    assert updates == dict.fromkeys(["c51-seed0", "c51-seed1", "qr-seed0", "qr-seed1"], 20)


def test_a_config_of_a_later_format_is_refused(tmp_path):
    train(tmp_path, "steps=10")
    path = tmp_path / "config.yaml"
    path.write_text(path.read_text().replace("format: 4", "format: 5"))
    with pytest.raises(ConfigError, match="has format 5"):
        RunFolder(tmp_path).config()
