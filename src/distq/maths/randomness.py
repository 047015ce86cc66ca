"""Each run's own random streams. Nothing here touches a global generator."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor


class Stream(IntEnum):
    """What a stream is for. The numbers decide every result, so they never change."""

    WEIGHTS = 1
    EPISODES = 2
    EXPLORATION = 3
    REPLAY = 4
    ACTING = 5
    LEARNING = 6
    EVALUATION = 7


def generator(seed: int, stream: Stream, *index: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *index)))


def derive(seed: int, stream: Stream, *index: int) -> int:
    """A 31-bit seed for a library that makes its own generator."""
    return int(generator(seed, stream, *index).integers(2**31 - 1))


class Noise:
    """Random tensors (member, ...) for a pack, with a generator for each member.

    The draws after `seek(n)` depend only on the member's seed and n. So there is no state to save,
    and a member draws the same numbers in any pack.
    """

    def __init__(self, seeds: Sequence[int], device: torch.device | str = "cpu") -> None:
        self.seeds, self.device = seeds, device
        self.generators: list[torch.Generator] = []  # made at the first draw: most agents never draw
        self.position = 0

    def seek(self, position: int) -> None:
        self.position = position
        for source, seed in zip(self.generators, self.seeds, strict=False):
            source.manual_seed(seed + position)

    def uniform(self, *shape: int) -> Tensor:
        return self._draw(torch.rand, shape)

    def normal(self, *shape: int) -> Tensor:
        return self._draw(torch.randn, shape)

    def _draw(self, sample: Callable[..., Tensor], shape: tuple[int, ...]) -> Tensor:
        if not self.generators:
            self.generators = [torch.Generator(self.device) for _ in self.seeds]
            self.seek(self.position)
        return torch.stack([sample(shape, generator=g, device=self.device) for g in self.generators])
