"""The replay, and the clock that says when an update is due."""

import sys
from collections.abc import Iterator
from typing import Any

from pytorch_lightning import LightningDataModule
from torch import Tensor

from distq.replay.batch import Batch
from distq.replay.buffer import Transition
from distq.replay.uniform import Sampler
from distq.settings import Settings


class ReplayDataModule(LightningDataModule):
    """Each list has an entry for each member of the pack. They share no data."""

    def __init__(self, samplers: list[Sampler], settings: Settings, batches_drawn: int) -> None:
        super().__init__()
        self.samplers, self.config, self.batches_drawn = samplers, settings.agent, batches_drawn
        self.step = samplers[0].buffer.steps  # the one clock: steps, summed over a member's environments

    @property
    def update_due(self) -> bool:
        owed = (self.step - self.config.learning_starts) // self.config.train_every
        return self.batches_drawn < owed and self.samplers[0].buffer.complete > 0

    def current_frames(self) -> list[Tensor]:
        return [sampler.buffer.current_frames() for sampler in self.samplers]

    def store(self, transitions: list[list[Transition]]) -> None:
        for sampler, own in zip(self.samplers, transitions, strict=True):
            sampler.buffer.add(own)
        self.step = self.samplers[0].buffer.steps

    def sample(self) -> list[Batch]:
        self.batches_drawn += 1
        return [sampler.sample(self.config.batch_size) for sampler in self.samplers]

    def prioritize(self, priorities: list[Any]) -> None:
        for sampler, priority in zip(self.samplers, priorities, strict=True):
            sampler.prioritize(priority)

    def train_dataloader(self) -> "DueBatches":
        return DueBatches(self)


class DueBatches:
    """Batches for as long as an update is due. A lone run's is a `Batch`, and a pack's a list of them."""

    def __init__(self, data: ReplayDataModule) -> None:
        self.data = data

    def __iter__(self) -> Iterator[Batch | list[Batch]]:
        while self.data.update_due:
            batches = self.data.sample()
            yield batches if len(batches) > 1 else batches[0]

    def __len__(self) -> int:
        return sys.maxsize  # without a length, Lightning would draw each batch a step early
