"""Keeping workers busy until every job has finished, failed for good, or been told to stop."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distq.analysis.bars import Bar
from distq.analysis.evaluation.intervals import number
from distq.errors import ConfigError
from distq.launch.sweeps.packing import Capacity, Pack
from distq.launch.sweeps.worker import Beat
from distq.settings import Hardware
from distq.storage.folder import RunFolder, locked
from distq.storage.job import Job
from distq.training.progress import Progress

STOP_GRACE = 60  # seconds that a worker has to save, once told to stop
MAX_POLL_GAP = 5  # seconds. A longer gap between two polls means that Ctrl-Z had suspended the sweep.


class Died(Exception):
    """A worker ended without giving results."""


def has_failed(result: dict[str, Any]) -> bool:
    return result["status"] in ("failed", "refused")


class Task(ABC):
    """A pack that has been handed to a worker."""

    def __init__(self, pack: Pack) -> None:
        Beat.path(pack).unlink(missing_ok=True)
        self.pack, self.stalled = pack, False
        self.polled_at, self.silent_seconds = time.monotonic(), 0.0
        self.beat: Beat | None = None

    def silence(self) -> float:
        """Return the seconds since its last heartbeat, without time spent in a queue or suspended."""
        self.polled_at, before = time.monotonic(), self.polled_at
        self.silent_seconds += min(self.polled_at - before, MAX_POLL_GAP)
        beat = Beat.read(self.pack) or self.beat
        if beat != self.beat or self.queued():
            self.beat, self.silent_seconds = beat, 0.0
        return self.silent_seconds

    def queued(self) -> bool:
        return False

    @abstractmethod
    def done(self) -> bool: ...

    @abstractmethod
    def results(self) -> dict[Path, dict[str, Any]]:
        """Return each job's result, or raise `Died` if there are none."""

    @abstractmethod
    def stop(self) -> None:
        """Ask the worker to save and exit."""

    @abstractmethod
    def kill(self) -> None: ...


class Schedule:
    def __init__(
        self,
        packs: list[Pack],
        start: Callable[[Pack], Task],
        capacity: Capacity,
        hardware: Hardware,
        progress: Progress,
        bar: Bar,
    ) -> None:
        self.waiting, self.start, self.capacity, self.hardware = list(packs), start, capacity, hardware
        self.progress, self.bar = progress, bar
        self.running: list[Task] = []
        self.results: dict[Path, dict[str, Any]] = {}
        jobs = [job for pack in packs for job in pack.jobs]
        self.start_steps = {job.path: RunFolder(job.path).steps_done() for job in jobs}
        self.total_steps = sum(job.config["steps"] - self.start_steps[job.path] for job in jobs)

    def run(self, done_already: int) -> dict[Path, dict[str, Any]]:
        """Run the packs, and return the results of the jobs that ended. No worker outlives this call."""
        started_at = time.monotonic()
        try:
            while (self.waiting or self.running) and not self.progress.stopping:
                self._start_waiting()
                time.sleep(0.05)
                self._poll()
                self._show(done_already, time.monotonic() - started_at)
        finally:
            self._stop_all()
        return self.results

    def _start_waiting(self) -> None:
        busy = [task.pack for task in self.running]
        for _ in self.capacity.at_once(busy + self.waiting)[len(busy) :]:
            self.running.append(self.start(self.waiting.pop(0)))

    def _poll(self) -> None:
        for task in list(self.running):
            if task.done():
                self.running.remove(task)
                self._collect(task)
            elif task.silence() > self.hardware.stall_seconds:
                task.stalled = True
                task.kill()

    def _stop_all(self) -> None:
        if self.running:
            self.bar.info("Stopping: the running jobs are saving.")
        deadline = time.monotonic() + STOP_GRACE
        while self.running:
            for task in self.running:
                if time.monotonic() < deadline:
                    task.stop()
                else:
                    task.kill()
            time.sleep(0.2)
            self._poll()

    def _collect(self, task: Task) -> None:
        Beat.path(task.pack).unlink(missing_ok=True)
        results, cause = {}, "its process was told to stop"
        try:
            results = task.results()
        except Died as error:
            cause = str(error)
        if task.stalled:
            cause = f"it made no progress for {self.hardware.stall_seconds:g} s"
        out_of_memory = [job for job in task.pack.jobs if results.get(job.path, {}).get("out_of_memory")]
        if out_of_memory and not self.progress.stopping:
            self._retry_smaller(task.pack, out_of_memory)
        for job in task.pack.jobs:
            if job not in out_of_memory:
                self._record_or_retry(task.pack, job, results.get(job.path), cause)

    def _record_or_retry(self, pack: Pack, job: Job, result: dict[str, Any] | None, cause: str) -> None:
        """Record a job's result, or retry a job that was cut short. `cause` says how its worker ended."""
        folder = RunFolder(job.path)
        if result is None and folder.is_finished(job.config["steps"]):
            result = folder.last_finished()
        if result is None or (result["status"] == "interrupted" and not result["error"]):
            if not self.progress.stopping:
                self._retry_alone(pack, job, cause)
        elif result.get("worker_died") and not self.progress.stopping:
            self._retry_alone(pack, job, result["error"])
        else:
            self.results[job.path] = result
            if result["status"] == "finished":
                score = result["eval_return_mean"]
                self.bar.info(f"{job.title} {'has no estimate' if score is None else f'scored {number(score)}'}")

    def _retry_alone(self, pack: Pack, job: Job, cause: str) -> None:
        if (retry := pack.alone(job)).retries <= self.hardware.retries:
            self.bar.info(f"Retrying {job.title}: {cause}.")
            self.waiting.append(retry)
        else:
            self.results[job.path] = _give_up(job, f"{cause}, in the last of {retry.retries} tries")

    def _retry_smaller(self, pack: Pack, jobs: list[Job]) -> None:
        """Retry the jobs that ran out of GPU memory, in two packs of half the size."""
        if self.hardware.slurm is None:  # side by side, the halves would need as much as the whole
            self.capacity = replace(self.capacity, processes=min(self.capacity.processes, len(self.running) + 1))
        if len(jobs) == 1:
            return self._retry_alone(pack, jobs[0], "it ran out of GPU memory")
        self.bar.info(f"Retrying {len(jobs)} jobs in two smaller packs: theirs ran out of GPU memory.")
        half = len(jobs) // 2
        self.waiting += [replace(pack, jobs=tuple(part)) for part in (jobs[:half], jobs[half:])]

    def _show(self, done_already: int, elapsed: float) -> None:
        def steps_left(pack: Pack, beat: Beat | None = None) -> int:
            return sum(
                max(0, job.config["steps"] - max(self.start_steps[job.path], beat.step if beat else 0))
                for job in pack.jobs
            )

        remaining = sum(map(steps_left, self.waiting)) + sum(steps_left(task.pack, task.beat) for task in self.running)
        fraction = 1 - remaining / max(1, self.total_steps)
        failed = sum(map(has_failed, self.results.values()))
        running = sum(len(task.pack.jobs) for task in self.running if not task.queued())
        waiting = len(self.start_steps) - len(self.results) - running
        done = done_already + len(self.results) - failed
        text = f"{done} done | {running} running | {failed} failed | {waiting} waiting"
        if returns := [score for task in self.running if task.beat for score in task.beat.returns]:
            text += " | return " + " to ".join(dict.fromkeys(map(number, (min(returns), max(returns)))))
        self.bar.show(fraction, text, elapsed * (1 - fraction) / fraction if fraction > 0 else None)


def _give_up(job: Job, cause: str) -> dict[str, Any]:
    """Record the failure of a job that could not record it itself."""
    folder = RunFolder(job.path)
    result = {"steps": 0} | folder.result_or_empty() | {"status": "failed", "error": cause}
    with suppress(OSError, ConfigError), locked(job.path, wait=5):
        folder.write_result(result)
        folder.note(f"The sweep gave up on this job: {cause}.")
    return result
