"""The command line of `distq-train` and `distq-exact`, which is Hydra's."""

import sys
import warnings
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobReturn, configure_log, run_job
from hydra.types import HydraContext, RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from distq.commands.exits import exiting_on_error
from distq.errors import ConfigError
from distq.launch.config.compose import Composer, Request, composing
from distq.launch.config.overrides import as_meant, parsed
from distq.launch.config.process import lasting_imports

RunJob = Callable[[Request, Path], Any]


def main(run: RunJob, primary: str) -> None:
    """Do what `sys.argv` asks. `run` gets a job's request and folder, and `primary` is the top config file."""
    arguments = _arguments()
    overrides = [as_meant(override) for override in arguments.overrides]
    with composing(arguments.config_dir, primary, arguments.config_name) as composer:
        if arguments.help:
            _show_help(composer)
        elif arguments.for_hydra:
            GlobalHydra.instance().clear()
            hydra.main(config_path=None, config_name=composer.primary, version_base="1.3")(print)()
        elif arguments.cfg:
            _show_config(composer, overrides, arguments)
        elif arguments.resolve:
            raise ConfigError("--resolve goes with --cfg job")
        else:
            _launch(composer, overrides, run, arguments.multirun)


def _arguments() -> Namespace:
    parser = ArgumentParser(add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--help", "-h", action="store_true")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--run", "-r", action="store_false", dest="multirun", default=False)
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp")
    parser.add_argument("--config-name", "-cn")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--package", "-p")
    parser.add_argument("--resolve", action="store_true")
    hydras_flags = "--info", "-i", "--shell-completion", "-sc", "--hydra-help", "--version"
    parser.add_argument(*hydras_flags, dest="for_hydra", nargs="?", const=True, help=SUPPRESS)
    return parser.parse_intermixed_args()


def _show_help(composer: Composer) -> None:
    groups = sorted(set(composer.loader.list_groups("")) - {"hydra"})
    lines = [f"{group}: {', '.join(options)}\n" for group in groups if (options := composer.group_options(group))]
    print(composer.outline([]).hydra.help.template.replace("$APP_CONFIG_GROUPS", "".join(lines)))


def _show_config(composer: Composer, overrides: Sequence[str], arguments: Namespace) -> None:
    composer.check_keys(overrides)
    config = composer.hydra_config(overrides)
    shown = [str(key) for key in config if arguments.cfg in ("all", "hydra" if key == "hydra" else "job")]
    for key in [arguments.package] if arguments.package else shown:
        value = OmegaConf.select(config, key)
        if OmegaConf.is_config(value):
            value = OmegaConf.to_container(value, resolve=arguments.resolve, enum_to_str=True)
        is_section = arguments.package and isinstance(value, dict)
        print(OmegaConf.to_yaml(value if is_section else {key: value}), end="")


def _launch(composer: Composer, overrides: Sequence[str], run: RunJob, is_multirun: bool) -> None:
    with lasting_imports():
        config = composer.outline([line for line in overrides if not parsed(line).is_sweep_override()])
    configure_log(config.hydra.hydra_logging, config.hydra.verbose)
    callbacks: Any = _Callbacks(config)
    context = HydraContext(composer.loader, callbacks)
    if not is_multirun and config.hydra.mode != RunMode.MULTIRUN:
        config.hydra.mode = RunMode.RUN
        config.hydra.runtime.output_dir = str(Path(config.hydra.run.dir).absolute())
        with lasting_imports():
            request = composer.request(overrides)  # this also puts the recipe's values into `config`
        callbacks.on_run_start(config=config, config_name=composer.primary)
        returned = _run_job(run, request, config, context, "hydra.run.dir")
        callbacks.on_run_end(config=config, config_name=composer.primary, job_return=returned)
        return

    from distq.launch.sweeps.launcher import grid, multirun

    config = deepcopy(config)
    config.hydra.mode = RunMode.MULTIRUN
    callbacks.on_multirun_start(config=config, config_name=composer.primary)
    exit_code = 0
    if config.hydra.runtime.choices["hydra/launcher"] == "basic":  # as for distq-exact: one after another, right here
        cells = grid(config, overrides, context)
        for number, request in enumerate(composer.requests(cells, 0)):
            job_config = deepcopy(composer.hydra_config(cells[number], number))
            job_config.hydra.sweep.dir = config.hydra.sweep.dir
            _run_job(run, request, job_config, context, "hydra.sweep.dir", "hydra.sweep.subdir")
    else:
        exit_code = multirun(composer, config, overrides, context)
    callbacks.on_multirun_end(config=config, config_name=composer.primary)
    sys.exit(exit_code)


def _run_job(
    run: RunJob, request: Request, config: DictConfig, context: HydraContext, key: str, subkey: str | None = None
) -> JobReturn:
    """Run a job through Hydra, which makes the folder that these keys name and sets the job's environment."""

    def task(_: DictConfig) -> Any:
        folder = Path(config.hydra.runtime.output_dir)
        try:
            with exiting_on_error():  # before Hydra adds a banner
                return run(request, folder)
        finally:
            with suppress(OSError):
                folder.rmdir()  # it goes only if it is empty

    returned = run_job(task, config, key, subkey, context)
    _ = returned.return_value  # this raises what the job raised
    return returned


class _Callbacks:
    """Calls a hook on all of `hydra.callbacks`. As in Hydra, one that raises only warns."""

    def __init__(self, config: DictConfig) -> None:
        self.callbacks = [instantiate(section) for section in config.hydra.callbacks.values()]

    def __getattr__(self, hook: str) -> Callable[..., None]:
        def notify(**arguments: Any) -> None:
            for callback in reversed(self.callbacks) if hook.endswith("_end") else self.callbacks:
                try:
                    getattr(callback, hook)(**arguments)
                except Exception as error:
                    warnings.warn(f"{type(callback).__name__}.{hook} raised {error!r}", stacklevel=1)

        return notify
