"""Workers on a Slurm cluster, through submitit."""

import io
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError, JobPaths, UncompletedJobError

from distq.errors import ConfigError
from distq.launch.config import machine
from distq.launch.sweeps import sbatch
from distq.launch.sweeps.packing import Pack
from distq.launch.sweeps.schedule import Died, Task
from distq.launch.sweeps.worker import Heartbeat, work
from distq.settings import Hardware

POLL_SECONDS = 3
MIN_PAUSE, MAX_PAUSE = 2.0, 60.0  # seconds after a rejected submission, doubling each time
MAX_REQUEUES = 1000


class Slurm:
    def __init__(self, hardware: Hardware, folder: Path, info: Callable[[str], None] = print) -> None:
        if shutil.which("sbatch") is None or shutil.which("srun") is None:
            raise ConfigError("hardware=slurm: there is no sbatch or no srun on this machine")
        if hardware.accelerator == "cpu" and sbatch.asks_for_gpu(sbatch.user_flags(hardware)):
            info("Note: the jobs ask Slurm for a GPU, but train on the CPU. Add hardware.accelerator=gpu.")
        self.hardware, self.folder, self.info = hardware, (folder / "slurm").absolute(), info
        self.queue: dict[str, str] = {}
        self.polled_at = 0.0
        self.accepted_any = False
        self.reported_errors: set[str] = set()
        self.pause, self.paused_until = MIN_PAUSE, 0.0

    def start(self, pack: Pack) -> Task:
        return _Submission(pack, self)

    def submit(self, pack: Pack) -> submitit.Job | None:
        """Submit the pack, or return None to try later. Raise `Died` if Slurm takes other packs but not this one."""
        if time.monotonic() < self.paused_until:
            return None
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=MAX_REQUEUES)
        try:
            executor.update_parameters(**sbatch.parameters(pack, self.hardware))
            with sbatch.clean_environment(self.hardware), redirect_stderr(io.StringIO()):
                job = executor.submit(_Requeued(), pack, self.hardware)
        except (FailedJobError, FailedSubmissionError, TypeError, ValueError) as error:
            self._handle_rejection(" ".join(str(error).split()))
            return None
        self.queue[job.job_id] = "PENDING"
        self.accepted_any, self.pause = True, MIN_PAUSE
        return job

    def state(self, job_id: str) -> str | None:
        """Return the job's state, or None once it has left the queue. Unlike `sacct`, `squeue` needs no accounting."""
        if time.monotonic() - self.polled_at > POLL_SECONDS:
            squeue = self._run("squeue", f"--user={os.getuid()}", "--all", "--noheader", "--format=%i %T %o")
            self.polled_at = time.monotonic()
            if squeue.returncode == 0:  # a controller that does not answer says nothing about the jobs
                rows = [line.split(maxsplit=2) for line in squeue.stdout.splitlines()]
                self.queue = {row[0]: row[1] for row in rows}
                self._cancel_orphans([row[0] for row in rows if Path(row[-1]).parent == self.folder])
        return self.queue.get(job_id)

    def cancel(self, job_id: str) -> bool:
        """Cancel the job, and return whether Slurm accepted that. It sends SIGTERM, and SIGKILL a while later."""
        return self._run("scancel", job_id).returncode == 0

    def _handle_rejection(self, error_text: str) -> None:
        self.paused_until, self.pause = time.monotonic() + self.pause, min(2 * self.pause, MAX_PAUSE)
        for leftover in [*self.folder.glob(f"{'[0-9a-f]' * 32}.pkl"), *self.folder.glob(".submission_file_*")]:
            leftover.unlink()
        if not sbatch.is_temporary(error_text):
            if self.accepted_any:
                raise Died(f"Slurm refused it: {error_text}")
            raise ConfigError(f"hardware.slurm: {error_text}")
        if error_text not in self.reported_errors:
            self.reported_errors.add(error_text)
            self.info(f"Slurm takes no more jobs for now, so the sweep waits and tries again: {error_text}")

    def _cancel_orphans(self, job_ids: list[str]) -> None:
        """Cancel jobs whose submission timed out but went through. They never got their pack, so they cannot train."""
        for job_id in job_ids:
            if not JobPaths(self.folder, job_id).submitted_pickle.exists():
                self.cancel(job_id)

    def _run(self, *command: str) -> subprocess.CompletedProcess[str]:
        with sbatch.clean_environment(self.hardware):
            return subprocess.run(command, capture_output=True, text=True)


class _Requeued(submitit.helpers.Checkpointable):
    """Slurm warns of a time limit with USR2. The pack saves first, and then lets submitit requeue it."""

    def __call__(self, pack: Pack, hardware: Hardware) -> dict[Path, dict[str, Any]]:
        device = machine.devices(hardware)[0]
        heartbeat = Heartbeat(pack.with_gpu_room(machine.gpu_replay_room([device])))
        results = work(heartbeat, str(device), signal.SIGUSR2)
        if heartbeat.stopping == signal.SIGUSR2:
            signal.raise_signal(signal.SIGUSR2)
        return results


class _Submission(Task):
    """A pack on Slurm. It counts as queued from the start, even while `sbatch` still rejects it."""

    def __init__(self, pack: Pack, slurm: Slurm) -> None:
        super().__init__(pack)
        self.slurm, self.cancelled = slurm, False
        self.job: submitit.Job | None = None
        self.death: Died | None = None
        self._submit()

    def done(self) -> bool:
        self._submit()
        if self.job is None:
            return self.cancelled or self.death is not None
        return self.slurm.state(self.job.job_id) is None

    def queued(self) -> bool:
        return self.job is None or self.slurm.state(self.job.job_id) != "RUNNING"

    def results(self) -> dict[Path, dict[str, Any]]:
        if self.job is None:
            raise self.death or Died("it was never submitted")
        if not self.job.paths.result_pickle.exists():
            raise Died(f"Slurm job {self.job.job_id} ended without a result (see {self.job.paths.stderr})")
        try:
            return self.job.result()
        except UncompletedJobError as error:
            raise Died(f"Slurm job {self.job.job_id} failed (see {self.job.paths.stderr})") from error

    def stop(self) -> None:
        self.cancelled = self.cancelled or self.job is None or self.slurm.cancel(self.job.job_id)

    kill = stop

    def _submit(self) -> None:
        if self.job is None and self.death is None and not self.cancelled:
            try:
                self.job = self.slurm.submit(self.pack)
            except Died as death:
                self.death = death
