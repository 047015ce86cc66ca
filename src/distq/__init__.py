"""Distributional reinforcement learning."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distq.agent.agent import load
    from distq.analysis.reports.frames import curves, results
    from distq.commands.compare import report
    from distq.commands.python import train
    from distq.maths.distances import wasserstein
    from distq.maths.losses import quantile_loss
    from distq.maths.projection import project

__all__ = ["curves", "load", "project", "quantile_loss", "report", "results", "train", "wasserstein"]

_HOMES = {
    "curves": "distq.analysis.reports.frames",
    "load": "distq.agent.agent",
    "project": "distq.maths.projection",
    "quantile_loss": "distq.maths.losses",
    "report": "distq.commands.compare",
    "results": "distq.analysis.reports.frames",
    "train": "distq.commands.python",
    "wasserstein": "distq.maths.distances",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and the report do not wait for PyTorch."""
    if name == "__version__":
        return version("distq")
    if name not in _HOMES:
        raise AttributeError(f"module 'distq' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
