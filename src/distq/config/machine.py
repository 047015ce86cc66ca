"""What this machine has to offer."""

import os
from pathlib import Path

import psutil
import torch

from distq.errors import BadInput
from distq.settings import Hardware


def cores() -> int:
    """The cores that this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup("cpu.max")
    return max(1, min(allowed, quota[0] // quota[1])) if quota else allowed


def total_memory() -> int:
    return min([psutil.virtual_memory().total, *_cgroup("memory.max")])


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory())


def devices(hardware: Hardware) -> list[torch.device]:
    """The GPUs to use, or else the CPU."""
    # The count alone includes cards whose driver is too old for this PyTorch.
    count = torch.cuda.device_count() if hardware.accelerator != "cpu" and torch.cuda.is_available() else 0
    if hardware.accelerator == "gpu" and not count:
        cause = "PyTorch finds none that it can use" if torch.version.cuda else "this PyTorch was built without CUDA"
        raise BadInput(f"hardware={hardware.name} asks for a GPU, but {cause}. Use hardware=cpu.")
    return [torch.device("cuda", index) for index in range(count)] or [torch.device("cpu")]


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def _cgroup(name: str) -> list[int]:
    """A container's limit, or nothing where there is none."""
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):
        return []
