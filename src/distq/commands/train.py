"""`distq-train`: one run, or with -m a sweep."""

import sys
from pathlib import Path

from distq.commands import application, exact
from distq.commands.exits import exiting_on_error
from distq.launch.config.compose import Request
from distq.launch.config.process import lasting_imports


def main() -> None:
    if "experiment=theory" in sys.argv:
        return exact.main()
    with exiting_on_error():
        application.main(run, "config")


def run(request: Request, folder: Path) -> float:
    """Train in `folder`, and return the closing evaluation's score."""
    with lasting_imports():
        from distq.commands.lone_run import train_alone

    return train_alone(request, folder)
