"""`distq-train`: one run, or with -m a sweep."""

import sys
from contextlib import suppress
from pathlib import Path

from distq.commands import application, exact
from distq.commands.refusals import refusing
from distq.config import imports
from distq.config.composed import Request
from distq.sweeps.launcher import JobFailed, Sweeps, SweepStopped


def main() -> None:
    if "experiment=theory" in sys.argv:
        return exact.main()
    with refusing(), Sweeps() as sweeps:
        with suppress(JobFailed, SweepStopped):  # the summary names them all
            application.main(run, "config", sweeps)
        sys.exit(sweeps.conclude())


def run(request: Request, folder: Path) -> float:
    """Train in `folder`, and return the closing evaluation's score."""
    with imports.lasting():
        from distq.commands.lone_run import train_alone

    return train_alone(request, folder)
