"""What Hydra promises each job of a sweep: its variables, its working directory and its callbacks."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.core.utils import JobReturn, env_override
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict, read_write
from omegaconf.errors import InterpolationResolutionError

from distq.config.composed import Request, plain
from distq.config.overrides import parsed
from distq.errors import BadInput


def shared_variables(sweep: DictConfig) -> dict[str, str]:
    """`hydra.job.env_set`, but for the values that only a job can resolve."""
    variables = {}
    for name in sweep.hydra.job.env_set:
        with suppress(InterpolationResolutionError):
            variables[name] = sweep.hydra.job.env_set[name]
    return variables


def refuse_what_cannot_hold(sweep: DictConfig) -> None:
    hydra: Any = OmegaConf.to_container(sweep.hydra)
    if hydra["sweep"]["subdir"] != "${hydra.job.num}":
        raise BadInput(
            "hydra.sweep.subdir: distq names each job's folder. Set name or hydra.sweep.dir for the sweep's."
        )
    if hydra["output_subdir"] is not None:
        raise BadInput("hydra.output_subdir: a sweep's jobs write none. Each job's folder has its config.yaml.")
    if hydra["runtime"]["choices"]["hydra/job_logging"] != "none":
        raise BadInput("hydra/job_logging: a sweep's jobs share processes, whose output goes to train.log")


def requests(context: HydraContext, sweep: DictConfig, cells: Sequence[Sequence[str]], first: int) -> list[Request]:
    """Composing takes a tenth of a second, so cells that differ only in plain values share one composed config."""
    keys = {parsed(line).key_or_group for overrides in cells for line in overrides}
    groups = {key for key in keys if context.config_loader.get_group_options(key)}
    jobs: dict[tuple[str, ...], HydraJob] = {}
    found = []
    for number, overrides in enumerate(cells, first):
        values = {one.key_or_group: one.value() for one in map(parsed, overrides) if _is_plain_value(one, groups)}
        shape = tuple(line.partition("=")[0] if parsed(line).key_or_group in values else line for line in overrides)
        if (job := jobs.get(shape)) is None or job.needs_composing:
            jobs[shape] = job = HydraJob(context, sweep, list(overrides), number)
            found.append(job.request)
        else:
            for key, value in values.items():
                OmegaConf.update(job.config, key, value, merge=False)
            found.append(job.request._replace(config=plain(job.config, overrides), overrides=list(overrides)))
    return found


def _is_plain_value(override: Override, groups: set[str]) -> bool:
    """Whether it sets one key, and has no say in which files and tuned values are read."""
    key, value = override.key_or_group, override.value()
    decides = key in groups or key.rpartition(".")[2] in ("_target_", "name") or override.package is not None
    decides |= key.startswith(("env.", "recipe."))  # the recipe goes by the observations
    is_plain = not isinstance(value, dict) and "${" not in str(value)
    return is_plain and not (decides or override.is_delete() or override.is_hydra_override())


class HydraJob:
    """One cell of a sweep. Its callbacks run in the launching process."""

    def __init__(self, context: HydraContext, sweep: DictConfig, overrides: list[str], number: int) -> None:
        loader: Any = context.config_loader
        self.callbacks = context.callbacks
        self.config = config = loader.load_sweep_config(sweep, overrides)
        config.hydra.job.id = config.hydra.job.num = number
        HydraConfig.instance().set_config(config)
        self.variables = dict(config.hydra.job.env_set)
        with env_override(self.variables):
            request: Request = loader.request(config)
        shared = shared_variables(sweep)
        own = {name: value for name, value in self.variables.items() if shared.get(name) != value}
        self.request = request._replace(variables=own, chdir=bool(config.hydra.job.chdir))
        # What it reads from Hydra's own part, such as the job's number, holds for this cell alone.
        unresolved: Any = OmegaConf.to_container(config)
        self.needs_composing = bool(self.variables) or "${hydra" in str(unresolved | {"hydra": None})

    def start(self, folder: Path, task: Any) -> None:
        with read_write(self.config.hydra), open_dict(self.config.hydra):
            self.config.hydra.runtime.output_dir = str(folder)
        HydraConfig.instance().set_config(self.config)
        with env_override(self.variables):
            self.callbacks.on_job_start(config=self.config, task_function=task)

    def end(self, returned: JobReturn) -> None:
        HydraConfig.instance().set_config(self.config)
        returned.cfg = OmegaConf.masked_copy(self.config, [key for key in self.config if key != "hydra"])
        returned.hydra_cfg = OmegaConf.masked_copy(self.config, "hydra")
        returned.working_dir = self.config.hydra.runtime["output_dir" if self.request.chdir else "cwd"]
        returned.task_name = self.config.hydra.job.name
        self.callbacks.on_job_end(config=self.config, job_return=returned)
