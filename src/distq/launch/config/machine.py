"""This machine's cores, memory and GPUs, within the limits of the job or container that we run in."""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path

import psutil
import torch

from distq.errors import ConfigError
from distq.settings import Hardware

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cores() -> int:
    """Return the number of cores that this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [_numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for group in _cgroups("cpu")]
    return max(1, min([allowed, *(limit[0] // limit[1] for limit in limits if len(limit) == 2 and limit[0] > 0)]))


def total_memory() -> int:
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = [limit for group in _cgroups("memory") for limit in _numbers(group, *names)]
    return min([psutil.virtual_memory().total, *limits])


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory() - psutil.Process().memory_info().rss)


def devices(hardware: Hardware, small: bool = False) -> list[torch.device]:
    """Return the GPUs to use, or else the CPU.

    `auto` keeps `small` networks on the CPU: their time is call overhead, which a GPU does not reduce.
    """
    if hardware.accelerator == "cpu" or (hardware.accelerator == "auto" and small):
        return [torch.device("cpu")]
    # The count alone includes GPUs whose driver is too old for this PyTorch.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    problems = [_missing_kernels(index) for index in range(count)]
    if hardware.accelerator == "gpu" and all(problems):
        cause = "PyTorch finds none that it can use" if torch.version.cuda else "this PyTorch was built without CUDA"
        raise ConfigError(
            f"hardware={hardware.name} asks for a GPU, but {problems[0] if problems else cause}. Use hardware=cpu."
        )
    usable = [torch.device("cuda", index) for index, problem in enumerate(problems) if not problem]
    for problem in filter(None, problems):
        _warn_once(f"Note: {problem}, so distq uses {'the other GPUs' if usable else 'the CPU'}.")
    return usable or [torch.device("cpu")]


def gpu_replay_room(devices: list[torch.device], processes: int = 1) -> int:
    """Return the bytes of GPU memory that each process may fill with replays. Half is left to the networks."""
    if devices[0].type != "cuda":
        return 0
    free = min(torch.cuda.mem_get_info(device)[0] for device in devices)
    return free // 2 // ceil(processes / len(devices))


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def _missing_kernels(index: int) -> str | None:
    """Return why PyTorch cannot use this GPU, or None. `sm` code suits one generation, and PTX all later ones."""
    gpu, built = torch.cuda.get_device_capability(index), torch.cuda.get_arch_list()
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(built))
    for kind, major, minor in targets:
        if (int(major), int(minor)) <= gpu and (kind == "compute" or int(major) == gpu[0]):
            return None
    if not targets:  # not an NVIDIA build
        return None
    name = torch.cuda.get_device_name(index)
    return f"this PyTorch has no kernels for the {name} (sm_{gpu[0]}{gpu[1]}), only for {', '.join(built)}"


@cache
def _warn_once(text: str) -> None:
    print(text, file=sys.stderr)


def _cgroups(controller: str) -> list[Path]:
    """Return this process's cgroup and its ancestors, since each one's limit applies. Slurm limits the whole job."""
    groups = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = CGROUPS / controller if controllers else CGROUPS  # v1 has a tree for each controller
            innermost = Path(path.lstrip("/"))
            groups += [root / group for group in [innermost, *innermost.parents]]
    return groups


def _numbers(group: Path, *names: str) -> list[int]:
    """Return the integers in these files. Missing files and `max`, which means no limit, give none."""
    numbers = []
    for name in names:
        with suppress(OSError, ValueError):
            numbers += [int(word) for word in (group / name).read_text().split()]
    return numbers
