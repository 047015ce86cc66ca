"""Workers on a Slurm cluster, through submitit."""

import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import submitit
import torch

from distq.errors import BadInput
from distq.settings import Hardware
from distq.sweeps.packing import Pack
from distq.sweeps.schedule import Died, Task
from distq.sweeps.worker import work

ASK_EVERY = 3  # seconds between two looks at the queue
MOST_REQUEUES = 1000


class Slurm:
    def __init__(self, hardware: Hardware, folder: Path) -> None:
        if shutil.which("sbatch") is None:
            raise BadInput("hardware=slurm: there is no sbatch on this machine")
        self.hardware, self.folder = hardware, folder / "slurm"
        self.queue: dict[str, str] = {}
        self.asked = 0.0

    def start(self, pack: Pack) -> Task:
        wanted = {
            "cpus_per_task": pack.threads,
            "mem": f"{pack.memory * 3 // 2_000_000}M",
            "job_name": "distq",
        }
        if self.hardware.accelerator == "gpu":
            wanted["gpus_per_node"] = 1
        wanted |= {key: value for key, value in (self.hardware.slurm or {}).items() if value is not None}
        try:
            executor = submitit.SlurmExecutor(self.folder, max_num_timeout=MOST_REQUEUES)
            executor.update_parameters(**wanted)
            job = executor.submit(_Requeued(), pack, self.hardware.accelerator)
        except (ValueError, submitit.core.utils.FailedJobError) as error:
            raise BadInput(f"hardware.slurm: {' '.join(str(error).splitlines()[:2])}") from error
        self.queue[job.job_id] = "PENDING"
        return _Submission(pack, job, self)

    def state(self, job_id: str) -> str | None:
        """None once the job has left the queue. Unlike `sacct`, `squeue` works without accounting."""
        if time.monotonic() - self.asked > ASK_EVERY:
            answer = subprocess.run(["squeue", "--me", "--noheader", "--format=%i %T"], capture_output=True, text=True)
            self.asked = time.monotonic()
            if answer.returncode == 0:  # a controller that does not answer says nothing about the jobs
                self.queue = dict(line.split() for line in answer.stdout.splitlines())
        return self.queue.get(job_id)


class _Requeued(submitit.helpers.Checkpointable):
    """Slurm warns of a time limit with USR2. The pack saves first, and then lets submitit requeue it."""

    def __call__(self, pack: Pack, accelerator: str) -> dict[Path, dict[str, Any]]:
        gpu = accelerator == "gpu" or (accelerator == "auto" and torch.cuda.is_available())
        results, stopped_by = work(pack, "cuda:0" if gpu else "cpu", signal.SIGUSR2)
        if stopped_by == signal.SIGUSR2:
            signal.raise_signal(signal.SIGUSR2)
        return results


class _Submission(Task):
    def __init__(self, pack: Pack, job: submitit.Job, slurm: Slurm) -> None:
        super().__init__(pack)
        self.job, self.slurm, self.cancelled = job, slurm, False

    def done(self) -> bool:
        return self.slurm.state(self.job.job_id) is None

    def queued(self) -> bool:
        return self.slurm.state(self.job.job_id) != "RUNNING"

    def results(self) -> dict[Path, dict[str, Any]]:
        if not self.job.paths.result_pickle.exists():
            raise Died(f"Slurm job {self.job.job_id} ended without a result (see {self.job.paths.stderr})")
        try:
            return self.job.result()
        except submitit.core.utils.UncompletedJobError as error:
            raise Died(f"Slurm job {self.job.job_id} failed (see {self.job.paths.stderr})") from error

    def stop(self) -> None:
        """Slurm sends SIGTERM, and SIGKILL a while later."""
        if not self.cancelled:
            self.cancelled = True
            self.job.cancel(check=False)

    kill = stop
