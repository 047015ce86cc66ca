"""Uniform replay, and what every other kind provides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field
from torch import Tensor

from distq.component import Component, Whole
from distq.maths.randomness import Stream, generator
from distq.replay.memory import Batch, Memory


class Sampler:
    """Draws each complete transition with equal probability."""

    uses_priorities = False

    def __init__(self, memory: Memory, seeds: Sequence[int]) -> None:
        self.memory = memory
        self.generators = [generator(seed, Stream.REPLAY) for seed in seeds]

    def sample(self, size: int) -> Batch:
        uniform = np.array([source.random(size) for source in self.generators])
        return self.memory.batch(*self.choose(uniform))

    def choose(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Transition numbers and importance weights (member, batch), from uniform draws of that shape."""
        oldest = self.memory.oldest[:, None]
        return oldest + (uniform * (self.memory.complete - oldest)).astype(np.int64), np.ones_like(uniform)

    def prioritize(self, priority: Tensor) -> None:
        """Take the priorities (member, batch) of the last batch, if `uses_priorities`."""

    def state_dict(self, member: int) -> dict[str, Any]:
        return {"generator": self.generators[member].bit_generator.state}

    def load_state_dict(self, member: int, state: dict[str, Any]) -> None:
        self.generators[member].bit_generator.state = state["generator"]


class Replay(Component):
    capacity: Whole = Field(ge=1, le=2_000_000_000)  # slots are numbered in 32 bits

    def sampler(self, memory: Memory, seeds: Sequence[int]) -> Sampler:
        return Sampler(memory, seeds)
