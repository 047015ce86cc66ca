"""Hydra's multirun: the cells that a grid or a sweeper plugin asks for, and what Hydra promises each job."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from itertools import islice, product
from math import inf, prod
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus, env_override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationResolutionError

from distq.errors import ConfigError
from distq.launch.config.compose import Composer
from distq.launch.config.overrides import parsed
from distq.launch.config.process import lasting_imports, start_fork_server

MAX_CELLS = 10_000
QUICK_CELLS = 20  # a larger grid takes long enough to check that the user is told


class JobFailed(Exception):
    """What a sweeper is given in place of a failed job's score."""


class SweepStopped(BaseException):
    """Ends a sweeper's loop. It is no `Exception`, since the sweeper would catch that and go on."""


def grid(config: DictConfig, overrides: Sequence[str], context: HydraContext) -> list[list[str]]:
    """Return the overrides of each cell. The grid is counted before it is expanded."""
    axes = _axes(config, overrides, context)
    if intervals := [key for key, lines in axes.items() if not lines]:
        raise ConfigError("a grid needs a list of values. An interval is for experiment=optuna", intervals[0])
    if (cells := prod(map(len, axes.values()))) > MAX_CELLS:
        swept = ", ".join(key for key, lines in axes.items() if len(lines) > 1)
        raise ConfigError(f"this grid has more than the limit of {MAX_CELLS:,} cells. Split it.", swept)
    if cells > QUICK_CELLS:
        print(f"Checking the grid's {cells:,} configs.", flush=True)
    return [list(cell) for cell in product(*axes.values())]


def _axes(config: DictConfig, overrides: Sequence[str], context: HydraContext) -> dict[str, list[str]]:
    """Return each key's overrides. An interval has none. The command line overrides `hydra.sweeper.params`."""
    parameters: Any = config.hydra.sweeper.get("params") or {}
    lines = [*(f"{key}={values}" for key, values in parameters.items()), *overrides]
    axes: dict[str, list[str]] = {}
    for override in OverridesParser.create(context.config_loader).parse_overrides(lines):
        key = override.get_key_element()
        if not override.is_sweep_override():
            axes[key] = [str(override.input_line)]
        elif override.is_hydra_override():
            raise ConfigError("Hydra's own keys cannot be swept", key)
        else:
            values: Iterator[str] = override.sweep_string_iterator() if override.is_discrete_sweep() else iter(())
            axes[key] = [f"{key}={value}" for value in islice(values, MAX_CELLS + 1)]
    return axes


def multirun(composer: Composer, config: DictConfig, overrides: Sequence[str], context: HydraContext) -> int:
    """Run a sweep, and return its exit code. `config` is the launch's outline."""
    _check_hydra_settings(config)
    is_grid = config.hydra.runtime.choices["hydra/sweeper"] == "basic"
    cells = grid(config, overrides, context) if is_grid else []
    with ExitStack() as resources:
        # The workers, Slurm's jobs and the summary run all inherit them from this process.
        resources.enter_context(env_override(variables := _shared_variables(config)))
        if config.hardware.get("slurm") is None:
            start_fork_server()
        with lasting_imports():
            from distq.launch.sweeps.sweep import Sweep

        sweep = Sweep(Path(config.hydra.sweep.dir).absolute(), config.name, variables, resources)
        batches = _Batches(composer, sweep, context, with_callbacks=bool(config.hydra.callbacks))
        with suppress(JobFailed, SweepStopped):  # the summary names them all
            if is_grid:
                batches.launch(cells, 0)
            else:
                batches.ask_sweeper(config, overrides)
        return sweep.finish()


class _Batches:
    """Runs each batch of cells as part of the sweep, and calls Hydra's callbacks for its jobs."""

    def __init__(self, composer: Composer, sweep: Any, context: HydraContext, with_callbacks: bool) -> None:
        self.composer, self.sweep, self.context, self.with_callbacks = composer, sweep, context, with_callbacks
        self.options: list[list[str]] = []  # a cell for each option that a sweeper plugin may try

    def ask_sweeper(self, config: DictConfig, overrides: Sequence[str]) -> None:
        hydra_overrides = [line for line in overrides if parsed(line).is_hydra_override()]
        axes = _axes(config, overrides, self.context)
        first_cell = {key: lines[0] for key, lines in axes.items() if lines}
        for key, lines in axes.items():
            if self.composer.group_options(key.lstrip("+")) or key.endswith(("._target_", ".encoder")):
                self.options += [list((first_cell | {key: line}).values()) for line in lines]

        def launch(cells: Sequence[Sequence[str]], first: int) -> list[JobReturn]:
            return self.launch([[*hydra_overrides, *cell] for cell in cells], first)

        task: Any = launch  # distq's launcher plugin calls it with each batch
        sweeper = Plugins.instance().instantiate_sweeper(hydra_context=self.context, task_function=task, config=config)
        sweeper.sweep([line for line in overrides if line not in hydra_overrides])

    def launch(self, cells: Sequence[Sequence[str]], first: int) -> list[JobReturn]:
        plan = self.sweep.plan(self.composer.requests(cells, first, self.options))
        job_configs: dict[
            int, DictConfig
        ] = {}  # the config of each job's first cell. Its callbacks run in this process.
        for path in plan.jobs if self.with_callbacks else ():
            index = plan.cells.index(path)
            job_configs[index] = config = deepcopy(self.composer.hydra_config(cells[index], first + index))
            config.hydra.runtime.output_dir = str(path)
            HydraConfig.instance().set_config(config)
            with env_override(dict(config.hydra.job.env_set)):
                self.context.callbacks.on_job_start(config=config, task_function=self.sweep.run)
        returns = list(map(_job_return, self.sweep.run(plan), cells))
        if self.sweep.progress.stopping:
            raise SweepStopped
        for index, config in job_configs.items():
            HydraConfig.instance().set_config(config)
            returned = returns[index]
            returned.cfg = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            returned.hydra_cfg = OmegaConf.masked_copy(config, "hydra")
            returned.working_dir = config.hydra.runtime["output_dir" if config.hydra.job.chdir else "cwd"]
            returned.task_name = config.hydra.job.name
            self.context.callbacks.on_job_end(config=config, job_return=returned)
        return returns


def _job_return(result: dict[str, Any] | None, overrides: Sequence[str]) -> JobReturn:
    """Convert a result for Hydra. An impossible cell or a stopped job scores −inf, and is no failure."""
    returned = JobReturn(overrides=list(overrides), status=JobStatus.COMPLETED)
    if result is None or result["status"] == "interrupted":
        returned.return_value = -inf
    elif result["status"] == "finished":
        returned.return_value = -inf if result["eval_return_mean"] is None else result["eval_return_mean"]
    else:
        returned.status, returned.return_value = JobStatus.FAILED, JobFailed(result["error"])
    return returned


def _shared_variables(config: DictConfig) -> dict[str, str]:
    """Return `hydra.job.env_set`, without the values that only a job can resolve."""
    variables = {}
    for name in config.hydra.job.env_set:
        with suppress(InterpolationResolutionError):
            variables[name] = config.hydra.job.env_set[name]
    return variables


def _check_hydra_settings(config: DictConfig) -> None:
    hydra: Any = OmegaConf.to_container(config.hydra)
    choices = hydra["runtime"]["choices"]
    if choices["hydra/launcher"] != "distq":
        raise ConfigError("distq has its own. For a cluster, use hardware=slurm.", "hydra/launcher")
    if hydra["sweep"]["subdir"] != "${hydra.job.num}":
        raise ConfigError("distq names each job's folder. hydra.sweep.dir sets the sweep's.", "hydra.sweep.subdir")
    if hydra["output_subdir"] is not None:
        raise ConfigError("a sweep's jobs write none. Each job's folder has its config.yaml.", "hydra.output_subdir")
    if choices["hydra/job_logging"] != "none":
        raise ConfigError("a sweep's jobs share processes, whose output goes to train.log", "hydra/job_logging")
