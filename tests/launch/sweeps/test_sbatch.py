"""These tests use fake Slurm commands, which reject a job when they are told to."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from support.running import TINY, Command, checked, command, job, merged, until

from distq.launch.sweeps.packing import Pack
from distq.launch.sweeps.schedule import Died
from distq.launch.sweeps.slurm import Slurm

STAND_IN = Path(__file__).parents[2] / "support/slurm_stand_in.py"

POLICY = "sbatch: error: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
ACCEPTED = (True, None)
SUBMIT_LIMIT = (False, f"sbatch: error: QOSMaxSubmitJobPerUserLimit\n{POLICY}")
TOO_LONG = (False, f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{POLICY}")
LOST_REPLY = (True, "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Return a function that sets sbatch's next answers, and returns a reader of the fake cluster's state."""
    home = tmp_path / "bin"
    home.mkdir()
    for name in ("sbatch", "squeue", "scancel", "srun"):
        (home / name).write_text(f"#!{sys.executable} -S\n{STAND_IN.read_text()}")
        (home / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)

    def start(*answers):
        (home / "state.json").write_text(json.dumps({"answers": answers, "calls": [], "queue": {}}))
        return lambda: json.loads((home / "state.json").read_text())

    return start


def submit(folder, overrides=""):
    hardware = checked(f"hardware=slurm {overrides}").settings.hardware
    slurm = Slurm(hardware.model_copy(update={"accelerator": "gpu"}), folder)
    return slurm, slurm.start(Pack((job(folder / "job"),), 1, 0, 1_000_000_000))


@pytest.mark.parametrize(
    ("user_flag", "expected"),
    [
        ("", "cpus-per-task=1 gpus-per-node=1 mem=1500M"),
        ("mem_per_cpu=8G", "cpus-per-task=1 gpus-per-node=1 mem-per-cpu=8G"),
        ("gres=gpu:a100:1", "cpus-per-task=1 gres=gpu:a100:1 mem=1500M"),
        ("gres=scratch:1", "cpus-per-task=1 gpus-per-node=1 gres=scratch:1 mem=1500M"),
        ("additional_parameters={gpus:1,cpus-per-gpu:4,mem-per-gpu:8G}", "cpus-per-gpu=4 gpus=1 mem-per-gpu=8G"),
    ],
)
def test_a_users_flag_replaces_the_default(tmp_path, cluster, user_flag, expected):
    state = cluster()
    submit(tmp_path, user_flag and f"+hardware.slurm.{user_flag}")
    flags = [line.removeprefix("#SBATCH --") for line in state()["calls"][0]["script"].splitlines()]
    assert sorted(flag for flag in flags if flag.startswith(("cpus", "gpus", "gres", "mem"))) == expected.split()


def test_a_sweep_inside_an_allocation_passes_none_of_it_on_and_sees_its_jobs(tmp_path, cluster, monkeypatch):
    state, hidden = cluster(), {"SLURM_JOB_ID", "SLURM_MEM_PER_NODE", "SQUEUE_STATES", "SBATCH_PARTITION"}
    for name in [*hidden, "SLURM_CONF", "SBATCH_ACCOUNT"]:
        monkeypatch.setenv(name, "1")
    _, task = submit(tmp_path, "hardware.slurm.partition=long")
    assert not task.done()
    passed_on = set(state()["calls"][0]["variables"])
    assert not passed_on & hidden
    assert passed_on >= {"SLURM_CONF", "SBATCH_ACCOUNT"}


def test_a_pack_that_slurm_will_never_take_ends_no_other(tmp_path, cluster):
    state = cluster(ACCEPTED, TOO_LONG)
    slurm, first = submit(tmp_path)
    second = slurm.start(first.pack)
    assert (first.done(), second.done(), list(state()["queue"])) == (False, True, ["1"])
    with pytest.raises(Died, match="QOSMaxWallDurationPerJobLimit"):
        second.results()


def test_a_sweep_waits_out_a_submit_limit_and_a_timeout_and_queues_each_job_once(tmp_path, cluster):
    state = cluster(ACCEPTED, SUBMIT_LIMIT, LOST_REPLY)
    sweep = Command(tmp_path, "train", "-m", *merged(TINY, "hardware=slurm seed=0,1"))
    until(lambda: list(state()["queue"]) == ["1", "4"])
    os.kill(sweep.pid, signal.SIGINT)
    ended = sweep.wait()
    assert (ended.code, len(state()["calls"]), state()["queue"]) == (130, 4, {})
    assert "QOSMaxSubmitJobPerUserLimit" in ended.text


def test_a_wrong_flag_is_a_quick_error(tmp_path, cluster):
    state = cluster((False, "sbatch: error: invalid partition specified: none"))
    ended = command(tmp_path, "train", "-m", *merged(TINY, "hardware=slurm hardware.slurm.partition=none seed=0,1"))
    assert (ended.code, len(state()["calls"])) == (2, 1)
    assert ended.text.endswith("error: hardware.slurm: sbatch: error: invalid partition specified: none\n")
