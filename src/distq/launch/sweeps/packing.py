"""Which jobs train together, and how many processes run at once."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, isfinite
from pathlib import Path

from distq.launch.config import machine
from distq.launch.config.preflight import PreflightResult
from distq.settings import Hardware
from distq.storage.folder import RunFolder
from distq.storage.identity import fingerprint, flatten
from distq.storage.job import Job

OWN_KEYS = {"seed", "name", "support.v_min", "support.v_max", "agent.lr"}  # what members may differ in
PROCESS_BYTES = {"cpu": 600_000_000, "cuda": 2_500_000_000}
LARGEST_PACK = {"cpu": 8, "cuda": 64}
PROCESSES_PER_GPU = 4


@dataclass(frozen=True)
class Pack:
    jobs: tuple[Job, ...]
    threads: int
    job_bytes: int
    process_bytes: int
    retries: int = 0  # those that it has used
    gpu_replay_bytes: int = 0  # of each job

    @property
    def memory(self) -> int:
        return self.process_bytes + len(self.jobs) * self.job_bytes

    def with_gpu_room(self, room: int) -> "Pack":
        """Put the replays on the GPU if all of them fit into `room` bytes."""
        fits = len(self.jobs) * self.gpu_replay_bytes < room
        return replace(self, jobs=tuple(replace(job, replay_on_gpu=fits) for job in self.jobs))

    def alone(self, job: Job) -> "Pack":
        """Return a pack of this one job, to retry it. The death of a larger pack counts against none of its members."""
        return replace(self, jobs=(job,), retries=self.retries + (len(self.jobs) == 1))


@dataclass(frozen=True)
class Capacity:
    kind: str  # of device
    processes: int
    memory: float

    @classmethod
    def of(cls, hardware: Hardware, small: bool = False) -> "Capacity":
        """Return what this hardware can run at once. `small` says whether all of the sweep's networks are small."""
        if hardware.slurm is not None:
            return cls("cuda" if hardware.accelerator == "gpu" else "cpu", hardware.jobs or 1, float("inf"))
        devices = machine.devices(hardware, small)
        kind, processes = devices[0].type, max(1, machine.cores() // (hardware.threads or 1))
        if kind == "cuda":
            processes = min(processes, PROCESSES_PER_GPU * len(devices))
        if hardware.jobs:
            return cls(kind, hardware.jobs, float("inf"))
        return cls(kind, processes, 0.9 * machine.free_memory())

    def at_once(self, packs: list[Pack]) -> list[Pack]:
        """Return the first of `packs` that fit together. The very first always fits."""
        fitting: list[Pack] = []
        for pack in packs[: self.processes]:
            if fitting and sum(other.memory for other in [*fitting, pack]) > self.memory:
                break
            fitting.append(pack)
        return fitting


def make_packs(jobs: list[Job], needs: dict[Path, PreflightResult], capacity: Capacity) -> list[Pack]:
    """Return packs that keep every process busy, the longest first. `needs` also has the jobs that are done."""
    groups: dict[tuple[str, int], list[Job]] = defaultdict(list)
    for job in jobs:
        shared = {key: value for key, value in flatten(job.config).items() if key not in OWN_KEYS or value is None}
        groups[fingerprint(shared), RunFolder(job.path).steps_done()].append(job)
    packs = []
    for group in groups.values():
        need, process = needs[group[0].path], PROCESS_BYTES[capacity.kind]
        # From the whole sweep and the whole memory, not what is left of them, so that a resumed job keeps its count.
        fit = machine.total_memory() // (process + need.memory) if isfinite(capacity.memory) else len(needs)
        threads = need.threads(max(1, min(capacity.processes, len(needs), fit)))
        # With more threads the work would be split differently in a pack, and so rounded differently.
        packable = need.small and (threads == 1 or capacity.kind == "cuda") and need.settings.is_packable
        room = (capacity.memory / capacity.processes - process) / need.memory
        fair = min(LARGEST_PACK[capacity.kind], ceil(len(jobs) / capacity.processes))
        largest = max(1, int(min(need.settings.hardware.pack or fair, room))) if packable else 1
        count = ceil(len(group) / largest)
        cuts = [ceil(index * len(group) / count) for index in range(count + 1)]
        for first, end in pairwise(cuts):
            members = tuple(group[first:end])
            packs.append(Pack(members, threads, need.memory, process, gpu_replay_bytes=need.gpu_replay_bytes))
    return sorted(packs, key=lambda pack: -len(pack.jobs) * pack.jobs[0].config["steps"])
