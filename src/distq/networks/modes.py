"""Evaluation mode for the length of one pass."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Put the network in evaluation mode, and afterwards give each module back the mode that it had."""
    training = [module for module in network.modules() if module.training]
    for module in training:
        vars(module)["training"] = False  # nn.Module's own setter is slow
    try:
        yield
    finally:
        for module in training:
            vars(module)["training"] = True
