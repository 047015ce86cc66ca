"""Encoders from images (member, batch, height, width, channel) to features (member, batch, `size`)."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from distq.errors import Impossible
from distq.networks.layers import Layers, patches

# Filters, their size and their stride.
STACKS = {
    "nature": [(32, 8, 4), (64, 4, 2), (64, 3, 1)],  # Mnih et al. 2015
    "efficient": [(32, 5, 5), (64, 5, 5)],  # van Hasselt et al. 2019
}
NATURE_SMALLEST = 36


def image_encoder(kind: str, height: int, width: int, channels: int, layers: Layers) -> "Stack | Small | Impala":
    if kind == "impala":
        return Impala(height, width, channels, layers)
    if kind == "auto" and min(height, width) < NATURE_SMALLEST:
        return Small(height, width, channels, layers)
    return Stack(height, width, channels, layers, "nature" if kind == "auto" else kind)


class Stack(nn.Module):
    """Convolutions with a ReLU after each."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers, kind: str) -> None:
        super().__init__()
        self.convs = nn.ModuleList()
        for filters, size, stride in STACKS[kind]:
            if min(height, width) < size:
                raise Impossible(f"network.encoder={kind} needs larger images than this environment's")
            self.convs.append(layers.conv(channels, filters, size, stride))
            height, width, channels = (height - size) // stride + 1, (width - size) // stride + 1, filters
        self.size = height * width * channels

    def forward(self, x: Tensor) -> Tensor:
        for conv in self.convs:
            x = conv(x).relu()  # not in place: on a view, that costs its gradient two copies
        return x.flatten(2)


class Small(nn.Module):
    """MinAtar's 16 filters of 3 × 3 (Young and Tian 2019), as one product over patches for the whole pack."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers) -> None:
        super().__init__()
        self.filters = layers.linear(9 * channels, 16)
        self.size = (height - 2) * (width - 2) * 16

    def forward(self, x: Tensor) -> Tensor:
        return self.filters(patches(x, 3, 1).flatten(1, 3)).relu_().view(*x.shape[:2], -1)


class Impala(nn.Module):
    """The deep residual encoder of Espeholt et al. 2018: three stages of a pooling and two blocks."""

    def __init__(self, height: int, width: int, channels: int, layers: Layers) -> None:
        super().__init__()
        self.stages = nn.ModuleList()
        for inputs, filters in pairwise([channels, 16, 32, 32]):
            self.stages.append(_Stage(inputs, filters, layers))
            height, width = (height + 1) // 2, (width + 1) // 2
        self.size = height * width * 32

    def forward(self, x: Tensor) -> Tensor:
        for stage in self.stages:
            x = stage(x)
        return x.relu().flatten(2)


class _Stage(nn.Module):
    def __init__(self, inputs: int, filters: int, layers: Layers) -> None:
        super().__init__()
        self.entry = layers.conv(inputs, filters, 3)
        self.inner = nn.ModuleList(layers.conv(filters, filters, 3) for _ in range(2))
        self.outer = nn.ModuleList(layers.conv(filters, filters, 3) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        images = self.entry(x, padding=1).flatten(0, 1).movedim(-1, 1)
        x = max_pool2d(images, 3, stride=2, padding=1).movedim(1, -1).unflatten(0, x.shape[:2])
        for inner, outer in zip(self.inner, self.outer, strict=True):
            x = x + outer(inner(x.relu(), padding=1).relu(), padding=1)
        return x
