"""Uniform replay, and what every other kind provides."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from torch import Tensor

from distq.component import Component, Int
from distq.maths.randomness import Stream, generator
from distq.replay.batch import Sample
from distq.replay.buffer import ReplayBuffer


class Sampler:
    """Draws each complete transition with equal probability."""

    def __init__(self, buffer: ReplayBuffer, seed: int) -> None:
        self.buffer, self.generator = buffer, generator(seed, Stream.REPLAY)

    def sample(self, size: int) -> Sample:
        return self.buffer.read(*self.choose(self.generator.random(size)))

    def choose(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Return transition numbers and importance weights (batch,), given as many uniform draws."""
        oldest = self.buffer.oldest
        return oldest + (uniform * (self.buffer.complete - oldest)).astype(np.int64), 1.0

    def prioritize(self, priority: Tensor) -> None:
        """Take the priorities (batch,) of the last batch, if the replay `uses_priorities`."""

    def state_dict(self) -> dict[str, Any]:
        return {"generator": self.generator.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generator.bit_generator.state = state["generator"]


class Replay(Component):
    uses_priorities: ClassVar[bool] = False

    capacity: Int = Field(100_000, ge=1, le=10**9)  # slots are numbered in 32 bits
    sequence_length: Int = Field(0, ge=0, le=1000)

    @property
    def ranks_by_loss(self) -> bool:
        """Return whether a priority is the head's loss, and not the head's own measure of its error."""
        return False

    def sampler(self, buffer: ReplayBuffer, seed: int) -> Sampler:
        return Sampler(buffer, seed)
