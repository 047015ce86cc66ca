"""A folder of files stands in for the cgroup tree, and patched functions for the GPUs."""

import os
import subprocess
import sys
import tomllib
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import torch
from packaging.requirements import Requirement
from support.running import ROOT, checked, job, outcome, train, train_pack

from distq.errors import ConfigError
from distq.launch.config import machine
from distq.launch.sweeps import local
from distq.launch.sweeps.packing import Capacity, make_packs
from distq.replay.frames import DeviceFrames
from distq.storage.job import Job
from distq.training import datamodule

JOB = "slurm/uid_7/job_42"
TREES = {
    "v2": (
        f"0::/{JOB}/step_0/task_0",
        {
            f"{JOB}/memory.max": "2000000000",
            f"{JOB}/cpu.max": "300000 100000",
            f"{JOB}/step_0/task_0/memory.max": "max",
            f"{JOB}/step_0/task_0/cpu.max": "max 100000",
            "slurm/uid_7/job_43/memory.max": "5",
        },
    ),
    "v1": (
        f"5:memory:/{JOB}/step_0\n3:cpu,cpuacct:/{JOB}\n1:name=systemd:/\n0::/",
        {
            "memory/memory.limit_in_bytes": "9223372036854771712",
            f"memory/{JOB}/memory.limit_in_bytes": "2000000000",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
            f"cpu/{JOB}/cpu.cfs_quota_us": "300000",
            f"cpu/{JOB}/cpu.cfs_period_us": "100000",
        },
    ),
    "container": ("0::/", {"memory.max": "2000000000", "cpu.max": "350000 100000"}),
}


@pytest.mark.parametrize("version", TREES)
def test_the_limits_are_those_of_the_job_and_not_of_the_node(tmp_path, monkeypatch, version):
    membership, files = TREES[version]
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert (machine.total_memory(), machine.cores()) == (2_000_000_000, 3)
    assert machine.free_memory() < 2_000_000_000
    with pytest.raises(ConfigError, match=r"replay\.capacity: .* 2\.0 GB"):
        checked("env=pong replay.capacity=10_000_000")


def fake_gpus(monkeypatch, gpus, built=("sm_75", "sm_80", "sm_90")):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: gpus[index])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: f"card {index}")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))


def test_a_gpu_without_kernels_is_skipped_with_a_note(monkeypatch, capsys):
    auto = checked().settings.hardware
    fake_gpus(monkeypatch, [(6, 1)])
    assert machine.devices(auto) == [torch.device("cpu")]
    assert "no kernels for the card 0 (sm_61)" in capsys.readouterr().err
    with pytest.raises(ConfigError, match="asks for a GPU, but this PyTorch has no kernels"):
        checked("hardware=gpu")
    fake_gpus(monkeypatch, [(6, 1), (8, 6), (12, 0)])
    assert [device.index for device in machine.devices(auto)] == [1]
    fake_gpus(monkeypatch, [(6, 1), (8, 6), (12, 0)], built=["sm_80", "compute_90"])
    assert [device.index for device in machine.devices(auto)] == [1, 2]


def test_auto_trains_small_networks_on_every_core_and_large_ones_on_the_gpu(monkeypatch):
    fake_gpus(monkeypatch, [(9, 0)])
    monkeypatch.setattr(machine, "cores", lambda: 16)
    plans = {}
    for overrides in ("env=cartpole", "env=cartpole hardware=gpu", "env=pong replay.capacity=100"):
        preflight = checked(overrides)
        capacity = Capacity.of(preflight.settings.hardware, preflight.small)
        plans[overrides] = capacity.kind, capacity.processes
    assert list(plans.values()) == [("cpu", 16), ("cuda", 4), ("cuda", 4)]


@pytest.mark.parametrize(("steps", "processes", "on_gpu"), [(10**6, 1, True), (10**6, 4, False), (250_000, 4, True)])
def test_gpu_workers_that_start_together_share_its_memory(tmp_path, monkeypatch, steps, processes, on_gpu):
    """A million frames of 84 × 84 bytes are 7.1 GB, and replays get half of 24 GB."""
    asked = []
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: asked.append(device) or (24_000_000_000, 0))
    monkeypatch.setattr(local, "_Process", lambda pack, device: SimpleNamespace(pack=pack, device=device, done=bool))
    need = checked(f"env=pong steps={steps}")
    jobs = [Job(need.settings.dump(), tmp_path / str(number)) for number in range(processes)]
    packs = make_packs(jobs, {job.path: need for job in jobs}, Capacity("cuda", processes, 1e12))
    workers = local.Local([torch.device("cuda", 0)], processes)
    assert [workers.start(pack).pack.jobs[0].replay_on_gpu for pack in packs] == [on_gpu] * processes
    assert len(asked) == 1


def test_a_replay_on_the_device_takes_memory_for_its_steps_and_trains_the_same(tmp_path, monkeypatch):
    frame_stores = []
    monkeypatch.setattr(
        datamodule,
        "DeviceFrames",
        lambda *args, **kw: frame_stores.append(DeviceFrames(*args, **kw)) or frame_stores[-1],
    )
    overrides = "replay.capacity=100000 env.time_limit=2"  # half as many frames again as steps
    train_pack([replace(job(tmp_path / "device", overrides), replay_on_gpu=True)])
    train(tmp_path / "host", overrides)
    assert 450 <= len(frame_stores[0].tensor) <= 600
    assert outcome(tmp_path / "device") == outcome(tmp_path / "host")


def test_a_system_without_cgroups_or_affinity_plans_with_all_that_it_has(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "absent")
    monkeypatch.delattr(os, "sched_getaffinity")
    assert (machine.cores(), machine.total_memory()) == (os.cpu_count(), psutil.virtual_memory().total)


def test_make_refuses_a_wrong_python_in_a_line_and_replaces_its_venv(tmp_path):
    def make(python):
        command = ["make", "--file", ROOT / "Makefile", ".venv/installed", "INSTALL=true", f"PYTHON={python}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})

    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/pip").touch()
    old = tmp_path / ".venv/bin/python"
    old.write_text(f'#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = (3, 9); $2"\n')
    old.chmod(0o755)
    refused = make(old)
    assert (refused.returncode, len((refused.stdout + refused.stderr).splitlines())) == (2, 1)
    assert make(sys.executable).returncode == 0
    assert subprocess.check_output([old, "-V"]) == subprocess.check_output([sys.executable, "-V"])


def test_planning_for_the_cpu_never_asks_cuda(monkeypatch):
    for name in ("is_available", "device_count", "init", "_lazy_init"):
        monkeypatch.setattr(torch.cuda, name, lambda: pytest.fail("CUDA was asked"))
    assert Capacity.of(checked("hardware=cpu").settings.hardware).kind == "cpu"


@pytest.mark.parametrize(
    ("system", "processor", "wanted"),
    [("linux", "x86_64", True), ("darwin", "arm64", True), ("linux", "aarch64", False)],
)
def test_box2d_is_required_only_where_it_has_a_wheel(system, processor, wanted):
    listed = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    platform = {"sys_platform": system, "platform_machine": processor}
    required = [
        requirement for requirement in listed if requirement.marker is None or requirement.marker.evaluate(platform)
    ]
    assert any("box2d" in {requirement.name, *requirement.extras} for requirement in required) == wanted
