"""An own convolutional encoder, trained with AdamW on Breakout. Arguments are further overrides.

python examples/own_cnn.py steps=100_000
"""

import sys

import gymnasium as gym
import torch
from torch import Tensor, nn

import distq


class Conv(nn.Module):
    """Atari's space is (frame, height, width), with values from 0 to 255."""

    def __init__(self, observation_space: gym.spaces.Box, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(observation_space.shape[0], width, 8, stride=4),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, 2 * width, 4, stride=2),
            nn.BatchNorm2d(2 * width),
            nn.ReLU(),
            nn.Flatten(),
        )

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(frames / 255)


if __name__ == "__main__":
    agent = distq.train(
        "env=breakout",
        "head=qr",
        "network.encoder=own_cnn.Conv",  # this file is on the path, since Python runs it
        "+network.encoder_kwargs.width=16",
        "optimizer=adamw",
        "+optimizer.weight_decay=0.1",
        *sys.argv[1:],
    )
    print("Q on a black screen:", agent.distribution(torch.zeros(4, 84, 84)).mean())
