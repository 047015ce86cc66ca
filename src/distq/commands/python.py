"""`distq.train`: one run, from a script, a notebook or a thread."""

import signal
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hydra.core.global_hydra import GlobalHydra
from hydra.core.singleton import Singleton
from hydra.types import RunMode

from distq.agent.agent import Agent, load
from distq.commands.lone_run import LoneRun
from distq.envs.base import forget_environments
from distq.errors import ConfigError
from distq.launch.config.compose import Request, composing
from distq.launch.config.overrides import as_meant

if TYPE_CHECKING:
    from pytorch_lightning import Callback

ONE_AT_A_TIME = threading.RLock()  # threads share PyTorch's settings and the global generators


def train(*overrides: str, callbacks: Sequence["Callback"] = (), config_dir: str | Path | None = None) -> Agent:
    """Train as `distq-train` does with these overrides, or continue that run, and return its last agent.

    Whatever made the run fail is raised. After Ctrl-C it saves, and then raises KeyboardInterrupt.
    """
    for override in overrides:
        if not isinstance(override, str):
            raise ConfigError(
                f'each override is an argument of its own, as in train("head=qr", "seed=1"), not {override!r}'
            )
    with ONE_AT_A_TIME:
        forget_environments()
        run = LoneRun(*_compose(overrides, config_dir))
        result = run.train(callbacks)
        if run.display.errors:
            raise run.display.errors[0]
        if result["status"] == "interrupted":
            if run.display.stopping:
                signal.raise_signal(run.display.stopping)  # for the caller's own handler, now that the run is saved
            raise KeyboardInterrupt
        run.print_summary(result)
        return load(run.folder.path)


def _compose(overrides: Sequence[str], config_dir: str | Path | None) -> tuple[Request, Path]:
    """Return a lone run's request and folder. The caller may be a Hydra program, whose state is put back."""
    lines, callers_hydra = [as_meant(override) for override in overrides], Singleton.get_state()
    try:
        GlobalHydra.instance().clear()
        with composing(config_dir) as composer:
            hydra = composer.outline(lines).hydra
            if hydra.mode == RunMode.MULTIRUN or hydra.job.env_set or hydra.job.chdir or hydra.callbacks:
                raise ConfigError(
                    "a sweep, hydra.job.env_set, hydra.job.chdir and hydra.callbacks need the command line"
                )
            return composer.request(lines), Path(hydra.run.dir).absolute()
    finally:
        Singleton.set_state(callers_hydra)
