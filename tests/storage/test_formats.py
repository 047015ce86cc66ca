"""Folders that releases wrote, kept as they were."""

import shutil

import pytest
import yaml
from running import ROOT, column, result, train_pack

import distq
from distq.reports.report import write_report
from distq.settings import Settings
from distq.storage.job import Job


@pytest.mark.parametrize("stored", ["format-1", "format-1-iqn"])
def test_a_stored_folder_opens_whole(tmp_path, stored):
    folder = shutil.copytree(ROOT / "tests/storage" / stored, tmp_path / "run")
    before = column(folder, "train/loss")
    assert distq.load(folder, "best").distribution([0, 0, 0, 0]).probs.sum(-1).tolist() == pytest.approx([1, 1])
    assert write_report([folder], tmp_path / "report").table["mean"][0] == result(folder)["eval_return_mean"]
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert Settings.parse(config).dump() == config  # so a sweep finds the job's folder again
    continued = train_pack([Job(config | {"steps": 400}, folder)])[0]
    assert (continued["updates"], continued["exact_resume"]) == (90, False)  # it was begun by another release
    assert before.items() < column(folder, "train/loss").items()
