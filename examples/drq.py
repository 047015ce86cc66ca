"""DrQ (Kostrikov, Yarats and Fergus 2021): learn from images that are shifted at random. Arguments are more overrides.

python examples/drq.py steps=100_000
"""

import sys
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import distq
from distq.algorithms.q_learning import QLearning
from distq.replay.batch import Batch


class DrQ(QLearning):
    capturable = True  # it stays in PyTorch and draws only from `self.noise`, so its updates may be replayed

    def __init__(self, *args: Any, shift: int = 4, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.shift = shift

    def loss(self, batch: Batch) -> Tensor:
        observation, next_observation = self.shifted(batch.observation), self.shifted(batch.next_observation)
        return super().loss(replace(batch, observation=observation, next_observation=next_observation))

    def shifted(self, images: Tensor) -> Tensor:
        """Move each of Atari's stacks (batch, frame, height, width) by up to `shift` pixels, and repeat its edges."""
        for axis in (2, 3):
            length = images.shape[axis]
            offsets = (self.noise.uniform(len(images), 1) * (2 * self.shift + 1)).long() - self.shift
            sources = (torch.arange(length, device=images.device) + offsets).clamp(0, length - 1)
            sources = sources[:, None, :, None] if axis == 2 else sources[:, None, None, :]
            images = images.gather(axis, sources.expand_as(images))
        return images


if __name__ == "__main__":
    agent = distq.train("env=breakout", "head=qr", "algorithm._target_=drq.DrQ", "+algorithm.shift=4", *sys.argv[1:])
