"""Evaluation mode for the length of one pass."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Afterwards each module has the mode that it had, so one that a user has put in `eval()` stays there."""
    training = [module for module in network.modules() if module.training]
    for module in training:
        vars(module)["training"] = False  # nn.Module's own setter is slow
    try:
        yield
    finally:
        for module in training:
            vars(module)["training"] = True
