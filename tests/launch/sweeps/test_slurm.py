"""These tests need a real Slurm, which `make test-slurm` starts."""

import subprocess

import pytest
from support.running import TINY, Command, merged, outcome, result, train, until
from support.toys import toy

pytestmark = pytest.mark.slurm


def sweep(cwd, overrides):
    return Command(cwd, "train", "-m", *merged(TINY, "name=s hardware=slurm eval.every=0", overrides))


def queue(state):
    return subprocess.check_output(["squeue", "--noheader", "--format=%i", f"--states={state}"], text=True).split()


def test_a_job_that_runs_out_of_time_or_is_preempted_is_requeued_and_resumes(tmp_path):
    overrides = "steps=30000 agent.train_every=20 checkpoint.every=1000 log.every=1000"
    running, reached = sweep(tmp_path, overrides), 0
    until(lambda: list(tmp_path.glob("multirun/s/*/result.json")))
    folder = next(tmp_path.glob("multirun/s/*/result.json")).parent
    for interruption in (["scancel", "--signal=USR2"], ["scontrol", "requeue"]):
        until(lambda: result(folder)["steps"] > reached)  # noqa: B023
        (job,) = queue("RUNNING")
        subprocess.run([*interruption, job], check=True)
        until(lambda: queue("PENDING") == [job])  # noqa: B023
        reached = result(folder)["steps"]
        assert reached < 30000
        subprocess.run(["scontrol", "update", f"jobid={job}", "starttime=now"], check=True)  # skip the two-minute hold
    ended = running.wait()
    assert ended.code == 0, ended.text
    train(tmp_path / "alone", f"{overrides} eval.every=0")
    assert outcome(folder) == outcome(tmp_path / "alone")


def test_a_killed_job_is_retried_and_a_failed_one_is_named(tmp_path):
    ended = sweep(tmp_path, f"{toy('Trouble', trouble='none,SIGKILL,raise', at=90)} hardware.retries=1").wait()
    assert ended.code == 1
    assert "FAILED env.kwargs.trouble=raise seed=0: RuntimeError" in ended.text
    assert "Retrying env.kwargs.trouble=SIGKILL" in ended.text
    assert "1 of 3 jobs finished" in ended.text


def test_a_sweep_inside_an_allocation_runs_with_the_users_own_memory_flag(tmp_path, monkeypatch):
    outer = {"SLURM_JOB_ID": "999", "SLURM_MEM_PER_NODE": "64000", "SLURM_CPU_BIND": "mask_cpu:0xF0000"}
    for name, value in (outer | {"SQUEUE_STATES": "FAILED"}).items():
        monkeypatch.setenv(name, value)
    ended = sweep(tmp_path, "+hardware.slurm.mem_per_cpu=2G hardware.slurm.time=1:00:00").wait()
    assert (ended.code, "Retrying" in ended.text) == (0, False), ended.text
    assert sweep(tmp_path, "name=typo +hardware.slurm.partiton=test").wait().code == 2
