"""Folders that releases wrote, kept as they were."""

import shutil

import pytest
import torch
from running import ROOT, StopAt, column, result, train_pack
from torch.nn.functional import conv2d

import distq
from distq.reports.report import write_report
from distq.settings import Settings
from distq.storage import checkpoint, migrations
from distq.storage.folder import RunFolder
from distq.storage.job import Job

STORED = ROOT / "tests/storage"
PICTURE = torch.tensor([[19, 15, 208, 209], [1, 2, 200, 205], [24, 19, 227, 215], [18, 29, 221, 218]])[..., None]


@pytest.mark.parametrize("stored", ["format-1", "format-1-iqn", "format-1-pictures"])
def test_a_stored_folder_opens_whole_and_continues(tmp_path, stored):
    folder = shutil.copytree(STORED / stored, tmp_path / "run")
    before, config = column(folder, "train/loss"), RunFolder(folder).config()
    assert distq.load(folder, "best").step in column(folder, "eval/return")
    if result(folder)["status"] == "finished":
        assert write_report([folder], tmp_path / "report").table["mean"][0] == result(folder)["eval_return_mean"]
    assert Settings.parse(config).dump() == config  # so a sweep finds the job's folder again
    continued = train_pack([Job(config | {"steps": 400}, folder)])[0]
    assert (continued["updates"], continued["exact_resume"]) == (90, False)  # it was begun by another release
    assert before.items() < column(folder, "train/loss").items()


def test_a_stored_agent_predicts_what_its_own_release_did():
    atoms, _ = distq.load(STORED / "format-1-pictures").distribution(PICTURE.numpy())
    assert atoms.flatten().tolist() == pytest.approx([-0.6031, -0.6624, -0.0994, -0.1429, 0.2638, 0.1255], abs=1e-4)


def test_the_optimizer_the_target_and_the_replay_are_carried_over(tmp_path):
    folder = shutil.copytree(STORED / "format-1-pictures", tmp_path / "run")
    old = torch.load(folder / "checkpoints/resume.pt")["learner"]
    frames = {path.name: path.read_bytes() for path in folder.glob("checkpoints/replay/*")}
    config = RunFolder(folder).config()
    train_pack([Job(config | {"steps": 120}, folder)], StopAt(121))  # it is saved again where it stood
    new = checkpoint.load(folder / "checkpoints/resume.pt")
    assert (new["format"], new["algorithm"]["updates"]) == (2, 20)
    assert frames == {path.name: path.read_bytes() for path in folder.glob("checkpoints/replay/*")}
    assert new["algorithm"]["target"]["hidden.0.layer.weight"].equal(old["target"]["hidden.0.weight"].T)
    # The filters' 9 × 16 weights and 16 biases come first in the stored row, and then this layer's 64 × 5.
    adam = new["algorithm"]["optimizer"]["state"]["hidden.0.layer.weight"]
    for moment in ("exp_avg", "exp_avg_sq"):
        assert adam[moment].equal(old["optimizer"][moment][160:480].view(64, 5).T)
    assert adam["step"] == 20


def test_a_stored_convolution_keeps_its_effect():
    filters, image = torch.arange(24.0).view(2, 2, 2, 3), torch.arange(12.0).view(2, 2, 3)  # both are channels-last
    saved = {"config": {"optimizer": {}}, "policy": None, "weights": {"encoder.encoders.0.net.convs.1.weight": filters}}
    weight = migrations.checkpoint_from_1(saved)["weights"]["encoder.encoders.0.net.convs.1.layer.weight"]
    assert conv2d(image.movedim(-1, 0), weight).flatten().equal((filters * image).sum((1, 2, 3)))
