"""Hydra's command line, over a loader that puts the user's folder first."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra._internal.utils import get_args_parser
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from distq.commands.refusals import refusing
from distq.config.composed import Request
from distq.config.loader import Loader
from distq.config.overrides import as_meant
from distq.errors import BadInput
from distq.sweeps.launcher import Sweeps


def main(run: Callable[[Request, Path], Any], primary: str, sweeps: Sweeps | None = None) -> None:
    """Do what `sys.argv` asks. `run` gets a job's config and folder, and `primary` is the top config file."""
    parser = get_args_parser()
    args = parser.parse_intermixed_args()
    if args.experimental_rerun or (args.config_dir and args.config_path):
        raise BadInput("distq takes one of --config-dir and --config-path, and no --experimental-rerun")
    loader = Loader(args.config_dir or args.config_path, primary, args.config_name)
    loader.applies_recipe = not (args.help or args.hydra_help or args.shell_completion)
    hydra, name = loader.hydra, loader.primary
    overrides = args.overrides = [as_meant(override) for override in args.overrides]
    GlobalHydra.instance().initialize(hydra)  # for a callback that composes

    def task(config: DictConfig) -> Any:
        folder = Path(HydraConfig.get().runtime.output_dir)
        try:
            with refusing():  # before Hydra adds a banner
                return run(loader.request(config), folder)
        finally:
            with suppress(OSError):
                folder.rmdir()  # Hydra made it. It goes only if it is empty.

    task.sweeps = sweeps  # type: ignore[attr-defined]  # how Hydra's launcher finds its way back here
    if args.help:
        hydra.app_help(name, parser, args)
    elif args.hydra_help:
        hydra.hydra_help(name, parser, args)
    elif args.cfg:
        hydra.show_cfg(name, overrides, args.cfg, args.package, args.resolve)
    elif args.info:
        hydra.show_info(args.info, name, overrides)
    elif args.shell_completion:
        hydra.shell_completion(name, overrides)
    elif args.resolve:
        raise BadInput("--resolve goes with --cfg job")
    elif args.multirun or hydra.get_mode(name, overrides) == RunMode.MULTIRUN:
        hydra.multirun(name, task, [*overrides, "hydra.mode=MULTIRUN"])
    else:
        hydra.run(name, task, overrides)
