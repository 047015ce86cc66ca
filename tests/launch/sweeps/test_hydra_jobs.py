from pathlib import Path

import pytest
from support.running import TINY, command, merged, result


def test_each_job_gets_its_variables_its_directory_and_its_callbacks(tmp_path):
    overrides = (
        "name=grid seed=3,4 steps=60 env.id=support.witnesses:Telling-v0 hydra.job.chdir=true logger=wandb "
        "+hydra.job.env_set.FOR_ALL=1.10 +hydra.job.env_set.FOR_ONE=${seed} +hydra.job.env_set.MY_TOKEN=hunter2 "
        "+hydra.job.env_set.WANDB_MODE=disabled +hydra.callbacks.own._target_=support.witnesses.Noting"
    )
    ended = command(tmp_path, "train", "-m", *merged(TINY, overrides))
    assert ended.code == 0, ended.text
    for seed in (3, 4):
        folder = Path((tmp_path / f"start-{seed}.txt").read_text())
        assert (folder / "seen.txt").read_text() == f"1.10 {seed}"
        assert float((tmp_path / f"end-{seed}.txt").read_text()) == result(folder)["eval_return_mean"]
    assert not list(tmp_path.glob("multirun/grid/*/wandb/*run-*"))  # the summary run's would be in report/
    assert "WANDB_MODE=disabled" in ended.text
    assert "hunter2" not in ended.text
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("key", ["hydra.sweep.subdir", "hydra.output_subdir"])
def test_a_hydra_key_that_sweeps_do_not_support_is_an_error(tmp_path, key):
    ended = command(tmp_path, "train", "-m", "seed=0,1", f"{key}=mine")
    assert (ended.code, ended.text.startswith(f"error: {key}: ")) == (2, True)
    assert not (tmp_path / "multirun").exists()
