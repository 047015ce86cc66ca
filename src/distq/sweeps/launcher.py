"""The Hydra launcher. It is light to import, because every Hydra program imports every plugin."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.utils import JobReturn, JobStatus, configure_log, env_override
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig

from distq.config import imports
from distq.sweeps.hydra_jobs import HydraJob, refuse_what_cannot_hold, requests, shared_variables

if TYPE_CHECKING:
    from distq.sweeps.sweep import Sweep

SWEEPERS_COPY = "multirun.yaml"  # of the command line, which may hold keys


class JobFailed(Exception):
    """What a sweeper is given in place of a failed job's score."""


class SweepStopped(BaseException):
    """Gets past a sweeper that would otherwise go on to its next batch."""


class Sweeps(ExitStack):
    """Holds the sweep across a sweeper's batches, for the command to conclude after the last."""

    current: "Sweep | None" = None

    def conclude(self) -> int:
        """The exit code."""
        return self.current.conclude() if self.current else 0


class SweepLauncher(Launcher):
    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self.context, self.task, self.config = hydra_context, task_function, config
        self.sweeps: Sweeps = task_function.sweeps
        self.folder = Path(config.hydra.sweep.dir).absolute()
        configure_log(config.hydra.hydra_logging, config.hydra.verbose)
        refuse_what_cannot_hold(config)
        self.sweeps.callback(self._tidy)
        # The workers, Slurm's jobs and the summary run all inherit them from this process.
        self.sweeps.enter_context(env_override(shared_variables(config)))
        if config.hardware.get("slurm") is None:
            from distq.sweeps.forkserver import warm_up

            warm_up()

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        with imports.lasting():
            from distq.sweeps.sweep import Sweep

        (self.folder / SWEEPERS_COPY).unlink(missing_ok=True)
        cells = requests(self.context, self.config, job_overrides, initial_job_idx)
        if self.sweeps.current is None:
            self.sweeps.current = Sweep(self.folder, self.config.name, self.sweeps)
        sweep = self.sweeps.current
        plan = sweep.plan(cells)
        if plan.note:
            sweep.bar.say(plan.note)
        watched: dict[int, HydraJob] = {}  # each job's first cell, for Hydra's callbacks
        for path in plan.jobs if self.config.hydra.callbacks else ():
            index = plan.cells.index(path)
            watched[index] = HydraJob(self.context, self.config, list(job_overrides[index]), initial_job_idx + index)
            watched[index].start(path, self.task)
        returns = [_returned(outcome, cell.overrides) for outcome, cell in zip(sweep.run(plan), cells, strict=True)]
        if sweep.monitor.stopping:
            raise SweepStopped
        for index, job in watched.items():
            job.end(returns[index])
        return returns

    def _tidy(self) -> None:
        """A sweep that was refused leaves nothing behind."""
        with suppress(OSError):
            (self.folder / SWEEPERS_COPY).unlink(missing_ok=True)
            self.folder.rmdir()


def _returned(result: dict[str, Any] | None, overrides: Sequence[str]) -> JobReturn:
    """An impossible cell or a stopped job, which has no score, gets the worst there is and is no failure."""
    returned = JobReturn(overrides=list(overrides), status=JobStatus.COMPLETED)
    if result is None or result["status"] == "interrupted":
        returned.return_value = -inf
    elif result["status"] == "finished":
        returned.return_value = result["eval_return_mean"]
    else:
        returned.status, returned.return_value = JobStatus.FAILED, JobFailed(result["error"])
    return returned
