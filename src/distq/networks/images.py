"""Encoders from images (batch, channel, height, width) to features (batch, `size`).

Images and filters are laid out channels-last, which is what the CPU's and the GPU's convolutions are fastest on.
"""

from itertools import pairwise
from math import ceil

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d

from distq.envs.spaces import LARGE_IMAGE
from distq.errors import InvalidCombination
from distq.networks.layers import Layers

# Filters, their size and their stride.
STACKS = {
    "nature": [(32, 8, 4), (64, 4, 2), (64, 3, 1)],  # Mnih et al. 2015
    "efficient": [(32, 5, 5), (64, 5, 5)],  # van Hasselt et al. 2019
}
MOTION_GAIN, STILL_GAIN = 3.0, 0.2
LINE_GAIN = 0.3  # so that a grid's many rows and columns do not drown what is found anywhere
MAP_GAIN = 0.25  # likewise, for the many cells of a map


def image_encoder(kind: str, height: int, width: int, channels: int, frames: int, layers: Layers) -> "ImageEncoder":
    """Return the encoder of this `kind` for images whose `channels` count those of all `frames`."""
    encoder: ImageEncoder
    is_grid = min(height, width) < LARGE_IMAGE
    if kind in ("deep", "deep_map") and min(height, width) < 6:
        raise InvalidCombination(f"network.encoder={kind} needs larger images than this environment's")
    if kind == "impala":
        encoder = Impala(height, width, channels, layers)
    elif kind == "deep":
        encoder = Deep(channels, frames, layers)
    elif kind == "deep_map":
        encoder = DeepMap(height, width, channels, frames, layers)
    elif kind == "pooled" and is_grid:
        encoder = PooledGrid(height, width, channels, layers)
    elif kind == "pooled":
        encoder = Pooled(height, width, channels, frames, layers)
    elif kind == "auto" and is_grid:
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
                raise InvalidCombination(f"network.encoder={kind} needs larger images than this environment's")
            self.convs.append(layers.conv(channels, filters, size, stride))
            height, width, channels = (height - size) // stride + 1, (width - size) // stride + 1, filters
        self.size = height * width * channels

    def forward(self, x: Tensor) -> Tensor:
        return self.convs(x).movedim(1, -1).flatten(1)


class Pooled(nn.Module):
    """Two convolutions with max pooling, over what moves. Pooling lets what is learned in one place hold beside it."""

    def __init__(self, height: int, width: int, channels: int, frames: int, layers: Layers) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        for convolution in (MotionConv(channels, frames, 32, size=6, stride=3), nn.Conv2d(32, 32, 3)):
            pooling = nn.MaxPool2d(2, ceil_mode=True)
            self.stages.append(nn.Sequential(convolution, pooling, layers.conv_activation(32)))
            size, stride = convolution.kernel_size[0], convolution.stride[0]
            height, width = (ceil(((length - size) // stride + 1) / 2) for length in (height, width))
        self.size = height * width * 32

    def forward(self, x: Tensor) -> Tensor:
        return self.stages(x).movedim(1, -1).flatten(1)


class Deep(nn.Module):
    """Five convolutions over what moves, and then each filter's best match anywhere in the image.

    The last filters see the whole screen, so "the ball will land left of the paddle" is one feature in all places.
    """

    def __init__(self, channels: int, frames: int, layers: Layers) -> None:
        super().__init__()
        self.size = 64
        self.stages = nn.Sequential(
            MotionConv(channels, frames, 32, size=6, stride=3),
            nn.MaxPool2d(2, ceil_mode=True),
            layers.conv_activation(32),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.MaxPool2d(2, ceil_mode=True),
            layers.conv_activation(32),
            nn.Conv2d(32, self.size, 3, padding=1),
            nn.MaxPool2d(2, ceil_mode=True),
            Residual(self.size, layers),
        )
        self.activation = layers.conv_activation(self.size)

    def forward(self, x: Tensor) -> Tensor:
        matches = self.stages(x)
        return self.activation(max_pool2d(matches, matches.shape[2:])).flatten(1)


class DeepMap(Deep):
    """The features of `Deep`, and then the coarse map of where each filter matches, which a maze needs."""

    def __init__(self, height: int, width: int, channels: int, frames: int, layers: Layers) -> None:
        super().__init__(channels, frames, layers)
        rows, columns = (ceil((length // 3 - 1) / 8) for length in (height, width))  # a stride of 3, and three poolings
        self.size *= 1 + rows * columns

    def forward(self, x: Tensor) -> Tensor:
        matches = self.activation(self.stages(x))
        anywhere = max_pool2d(matches, matches.shape[2:]).flatten(1)
        return torch.cat([anywhere, MAP_GAIN * matches.movedim(1, -1).flatten(1)], 1)


class MotionConv(nn.Conv2d):
    """A convolution over the differences between a stack's frames, and a faint copy of the newest.

    No information is lost. But a ball of two pixels now stands out from the start, and not the background.
    Taking differences is linear, so it is done to the few weights and not to the many pixels.
    """

    mixing: Tensor

    def __init__(self, channels: int, frames: int, filters: int, size: int, stride: int) -> None:
        """Channels are ordered by colour, and within a colour from the oldest frame to the newest."""
        super().__init__(channels, filters, size, stride)
        identity = torch.eye(frames)
        still_gain = STILL_GAIN if frames > 1 else 1.0
        one_colour = torch.cat([MOTION_GAIN * identity.diff(dim=0), still_gain * identity[-1:]])
        self.register_buffer("mixing", torch.kron(torch.eye(channels // frames), one_colour), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # the mixed weights are rounded once, and not twice
            weight = (self.weight.movedim(1, -1) @ self.mixing).movedim(-1, 1)
        return conv2d(x, weight, self.bias, self.stride)


class Small(nn.Module):
    """MinAtar's 16 filters of 3 × 3 (Young and Tian 2019). At this size, a matmul over patches beats a convolution."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers) -> None:
        super().__init__()
        self.filters = layers.over_patches(9 * channels, 16)
        self.size = (height - 2) * (width - 2) * 16

    def forward(self, x: Tensor) -> Tensor:
        channels = x.shape[1]
        patches = x.movedim(1, -1).flatten(2).unfold(1, 3, 1).unfold(2, 3 * channels, channels)
        return self.filters(patches.reshape(-1, 9 * channels)).view(-1, self.size)


class PooledGrid(nn.Module):
    """One convolution, and each filter's best match in every row, in every column and anywhere.

    "An enemy is beside me" is then one feature, wherever it happens, and not one to be learned for each cell.
    """

    FILTERS = 16

    def __init__(self, height: int, width: int, channels: int, layers: Layers) -> None:
        super().__init__()
        self.filters = nn.Conv2d(channels, self.FILTERS, 3, padding=1)
        self.activation = layers.conv_activation(self.FILTERS)
        self.size = (height + width + 1) * self.FILTERS

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        matches = self.filters(x)
        rows, columns = (self.activation(max_pool2d(matches, line)) for line in [(1, width), (height, 1)])
        anywhere = max_pool2d(rows, (height, 1))
        features = LINE_GAIN * rows, LINE_GAIN * columns, anywhere
        return torch.cat([feature.movedim(1, -1).flatten(1) for feature in features], 1)


class Impala(nn.Module):
    """The deep residual encoder of Espeholt et al. 2018: three stages of a pooling and two blocks."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        for inputs, filters in pairwise([channels, 16, 32, 32]):
            entry = nn.Conv2d(inputs, filters, 3, padding=1), nn.MaxPool2d(3, stride=2, padding=1)
            self.stages.append(nn.Sequential(*entry, Residual(filters, layers), Residual(filters, layers)))
            height, width = (height + 1) // 2, (width + 1) // 2
        self.activation = layers.conv_activation(32)
        self.size = height * width * 32

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.stages(x)).movedim(1, -1).flatten(1)


class Residual(nn.Module):
    def __init__(self, channels: int, layers: Layers) -> None:
        super().__init__()
        self.before_inner, self.inner = layers.conv_activation(channels), nn.Conv2d(channels, channels, 3, padding=1)
        self.before_outer, self.outer = layers.conv_activation(channels), nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.outer(self.before_outer(self.inner(self.before_inner(x))))


ImageEncoder = Stack | Pooled | Deep | Small | PooledGrid | Impala
