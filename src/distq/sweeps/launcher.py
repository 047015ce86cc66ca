"""The Hydra launcher. It is light to import, because every Hydra program imports every plugin."""

from collections.abc import Sequence
from contextlib import ExitStack
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus, configure_log
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig

from distq.config import composed, imports

if TYPE_CHECKING:
    from distq.sweeps.sweep import Sweep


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
        self.loader, self.config = hydra_context.config_loader, config
        self.sweeps: Sweeps = task_function.sweeps
        configure_log(config.hydra.hydra_logging, config.hydra.verbose)
        if config.hardware.get("slurm") is None:
            from distq.sweeps.forkserver import warm_up

            warm_up()

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        with imports.lasting():
            from distq.sweeps.plan import Request
            from distq.sweeps.sweep import Sweep

        folder = Path(self.config.hydra.sweep.dir).absolute()
        (folder / "multirun.yaml").unlink(missing_ok=True)  # the sweeper's copy of the command line
        requests = []
        for overrides in job_overrides:
            config = self.loader.load_sweep_config(self.config, list(overrides))
            HydraConfig.instance().set_config(config)
            requests.append(Request(composed.plain(config, overrides), composed.typed(overrides)))
        if self.sweeps.current is None:
            self.sweeps.current = Sweep(folder, self.config.name, self.sweeps)
        sweep = self.sweeps.current
        outcomes = sweep.run(sweep.plan(requests))
        if sweep.monitor.stopping:
            raise SweepStopped
        return [_returned(outcome, overrides) for outcome, overrides in zip(outcomes, job_overrides, strict=True)]


def _returned(result: dict[str, Any] | None, overrides: Sequence[str]) -> JobReturn:
    """An impossible cell, which has no result, is the worst score there is and no failure."""
    returned = JobReturn(overrides=list(overrides), status=JobStatus.COMPLETED)
    if result is None or result["status"] == "finished":
        returned.return_value = -inf if result is None else result["eval_return_mean"]
    else:
        returned.status, returned.return_value = JobStatus.FAILED, JobFailed(result["error"])
    return returned
