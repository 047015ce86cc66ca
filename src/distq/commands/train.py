"""`distq-train`: one run, or with -m a sweep."""

import sys
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from distq.commands import exact
from distq.commands.refusals import refusing
from distq.config import composed, imports, resolvers
from distq.errors import BadInput
from distq.sweeps.launcher import JobFailed, Sweeps, SweepStopped


def main() -> None:
    if "experiment=theory" in sys.argv:
        return exact.main()
    resolvers.register()
    sweeps = Sweeps()

    def task(config: DictConfig) -> float:
        with refusing():  # before Hydra adds a banner
            return run(config)

    task.sweeps = sweeps  # type: ignore[attr-defined]  # how Hydra's launcher finds its way back here
    with refusing(), sweeps:
        with suppress(JobFailed, SweepStopped):  # the summary names them all
            hydra.main(str(resolvers.CONF), "config", version_base="1.3")(task)()
        sys.exit(sweeps.conclude())


def run(config: DictConfig) -> float:
    """Train in Hydra's output folder, and return the closing evaluation's score."""
    runtime = HydraConfig.get()
    folder = Path(runtime.runtime.output_dir)
    try:
        resolved = composed.plain(config, runtime.overrides.task)
        with imports.lasting():
            from distq.commands.lone_run import train_alone

        return train_alone(resolved, runtime.overrides.task, folder)
    except BadInput:
        with suppress(OSError):
            folder.rmdir()  # Hydra made it. It goes only if it is empty.
        raise
