"""A folder of files stands in for the cgroup tree, and patched answers for the cards."""

import tomllib

import pytest
import torch
from packaging.requirements import Requirement
from running import ROOT, checked

from distq.config import machine
from distq.errors import BadInput
from distq.sweeps.packing import Capacity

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
    with pytest.raises(BadInput, match=r"replay\.capacity: .* 2\.0 GB"):
        checked("env=pong replay.capacity=10_000_000")


def plug_in(monkeypatch, cards, built=("sm_75", "sm_80", "sm_90")):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: cards[index])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: f"card {index}")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))


def test_a_card_without_kernels_is_passed_over_with_a_line_that_says_why(monkeypatch, capsys):
    auto = checked().settings.hardware
    plug_in(monkeypatch, [(6, 1)])
    assert machine.devices(auto) == [torch.device("cpu")]
    assert "no kernels for the card 0 (sm_61)" in capsys.readouterr().err
    with pytest.raises(BadInput, match="asks for a GPU, but this PyTorch has no kernels"):
        checked("hardware=gpu")
    plug_in(monkeypatch, [(6, 1), (8, 6), (12, 0)])
    assert [device.index for device in machine.devices(auto)] == [1]
    plug_in(monkeypatch, [(6, 1), (8, 6), (12, 0)], built=["sm_80", "compute_90"])
    assert [device.index for device in machine.devices(auto)] == [1, 2]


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
    place = {"sys_platform": system, "platform_machine": processor}
    required = [one for one in listed if one.marker is None or one.marker.evaluate(place)]
    assert any("box2d" in {one.name, *one.extras} for one in required) == wanted
