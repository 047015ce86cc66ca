"""Distributional reinforcement learning."""

import os
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distq.agent.agent import load
    from distq.commands.python import train
    from distq.maths.distances import wasserstein
    from distq.maths.losses import quantile_loss
    from distq.maths.projection import project
    from distq.reports.frames import curves, results

# PyTorch's idle threads spin for milliseconds, which stalls any other run on the same cores. OpenMP reads this when
# PyTorch is imported. Fewer spins would slow a lone run, whose threads would fall asleep between an update's kernels.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1500")

__all__ = ["curves", "load", "project", "quantile_loss", "results", "train", "wasserstein"]

_HOMES = {
    "curves": "distq.reports.frames",
    "load": "distq.agent.agent",
    "project": "distq.maths.projection",
    "quantile_loss": "distq.maths.losses",
    "results": "distq.reports.frames",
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
