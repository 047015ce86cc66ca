"""Each run's own random streams."""

import random
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

_GLOBALS = threading.RLock()  # so that loading an agent in one thread leaves the draws of another alone


class Stream(IntEnum):
    """What a stream is for. The numbers decide every result, so they never change."""

    WEIGHTS = 1
    EPISODES = 2
    EXPLORATION = 3
    REPLAY = 4
    ACTING = 5
    LEARNING = 6
    EVALUATION = 7
    CALLBACKS = 8


def generator(seed: int, stream: Stream, *index: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *index)))


def derive(seed: int, stream: Stream, *index: int) -> int:
    """Return a 31-bit seed for a library that makes its own generator."""
    return int(generator(seed, stream, *index).integers(2**31 - 1))


def seed_globals(seed: int, device: torch.device | str = "cpu") -> None:
    """Seed the global generators of PyTorch, NumPy and Python, which dropout, initialisation and users' code use."""
    for source in _torch_generators(device):
        source.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


@contextmanager
def restoring_globals(device: torch.device | str = "cpu") -> Iterator[None]:
    states = {source: source.get_state() for source in _torch_generators(device)}
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        for source, state in states.items():
            source.set_state(state)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


@contextmanager
def seeded(seed: int, device: torch.device | str = "cpu") -> Iterator[None]:
    with _GLOBALS, restoring_globals(device):
        seed_globals(seed, device)
        yield


def _torch_generators(device: torch.device | str) -> list[torch.Generator]:
    if (device := torch.device(device)).type != "cuda":
        return [torch.default_generator]
    torch.cuda.init()
    return [torch.default_generator, torch.cuda.default_generators[device.index or 0]]


class Noise:
    """Random tensors. The draws after `seek(n)` depend only on the seed and n, so there is no state to save."""

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        self.seed, self.device, self.position = seed, device, 0

    @cached_property
    def generator(self) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(self.seed + self.position)

    def seek(self, position: int) -> None:
        self.position = position
        if "generator" in vars(self):  # most agents never draw, and seeding takes time
            self.generator.manual_seed(self.seed + position)

    def seeding_globals(self) -> AbstractContextManager[None]:
        """Return a context in which the global generators, too, depend only on the seed and the position."""
        return seeded(2**31 + self.seed + self.position, self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)
