"""Encoders from images (batch, channel, height, width) to features (batch, `size`).

Images and filters are laid out channels-last, which is what the CPU's and the GPU's convolutions are fastest on.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from distq.envs.spaces import LARGE_IMAGE
from distq.errors import Impossible
from distq.networks.layers import Layers

# Filters, their size and their stride.
STACKS = {
    "nature": [(32, 8, 4), (64, 4, 2), (64, 3, 1)],  # Mnih et al. 2015
    "efficient": [(32, 5, 5), (64, 5, 5)],  # van Hasselt et al. 2019
}


def image_encoder(kind: str, height: int, width: int, channels: int, layers: Layers) -> "Stack | Small | Impala":
    encoder: Stack | Small | Impala
    if kind == "impala":
        encoder = Impala(height, width, channels, layers)
    elif kind == "auto" and min(height, width) < LARGE_IMAGE:
        encoder = Small(height, width, channels, layers)
    else:
        encoder = Stack(height, width, channels, layers, "nature" if kind == "auto" else kind)
    return encoder.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Stack(nn.Module):
    """Convolutions, one after another."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers, kind: str) -> None:
        super().__init__()
        self.convs = nn.Sequential()
        for filters, size, stride in STACKS[kind]:
            if min(height, width) < size:
                raise Impossible(f"network.encoder={kind} needs larger images than this environment's")
            self.convs.append(layers.conv(channels, filters, size, stride))
            height, width, channels = (height - size) // stride + 1, (width - size) // stride + 1, filters
        self.size = height * width * channels

    def forward(self, x: Tensor) -> Tensor:
        return self.convs(x).movedim(1, -1).flatten(1)


class Small(nn.Module):
    """MinAtar's 16 filters of 3 × 3 (Young and Tian 2019). At this size, a product over patches beats a convolution."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers) -> None:
        super().__init__()
        self.filters = layers.over_patches(9 * channels, 16)
        self.size = (height - 2) * (width - 2) * 16

    def forward(self, x: Tensor) -> Tensor:
        channels = x.shape[1]
        patches = x.movedim(1, -1).flatten(2).unfold(1, 3, 1).unfold(2, 3 * channels, channels)
        return self.filters(patches.reshape(-1, 9 * channels)).view(-1, self.size)


class Impala(nn.Module):
    """The deep residual encoder of Espeholt et al. 2018: three stages of a pooling and two blocks."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        for inputs, filters in pairwise([channels, 16, 32, 32]):
            entry = nn.Conv2d(inputs, filters, 3, padding=1), nn.MaxPool2d(3, stride=2, padding=1)
            self.stages.append(nn.Sequential(*entry, Residual(filters, layers), Residual(filters, layers)))
            height, width = (height + 1) // 2, (width + 1) // 2
        self.activation = layers.pre_activation(32)
        self.size = height * width * 32

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.stages(x)).movedim(1, -1).flatten(1)


class Residual(nn.Module):
    def __init__(self, channels: int, layers: Layers) -> None:
        super().__init__()
        self.before_inner, self.inner = layers.pre_activation(channels), nn.Conv2d(channels, channels, 3, padding=1)
        self.before_outer, self.outer = layers.pre_activation(channels), nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.outer(self.before_outer(self.inner(self.before_inner(x))))
