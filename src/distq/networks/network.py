"""The whole network of a pack, and what it predicts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from distq.component import Count, Section
from distq.envs.spaces import Spaces
from distq.maths.randomness import Noise, Stream, derive
from distq.networks.encoder import Encoder
from distq.networks.layers import ActionValues, Layers
from distq.networks.products import LINE

SMALL_WEIGHTS = 1_000_000  # below this, a network's time goes on calls and not on arithmetic


class Architecture(Section):
    hidden: tuple[Count, ...] = (128, 128)
    encoder: Literal["auto", "nature", "efficient", "impala"] = "auto"
    dueling: bool = False
    noisy: bool = False
    rescale: bool = False


class Prediction(NamedTuple):
    """`values` (member, batch, action, atom) over a `grid` that all actions share. The head reads them."""

    values: Tensor
    grid: Tensor

    def of(self, action: Tensor) -> "Prediction":
        """The prediction (member, batch, atom) for one action (member, batch) in each state."""
        index = action[:, :, None, None].expand(-1, -1, 1, self.values.shape[-1])
        return Prediction(self.values.gather(2, index).squeeze(2), self.grid.squeeze(2))


class OnGrid(nn.Module):
    """The usual last stage: a value for each point of the member's grid."""

    def __init__(self, values: ActionValues) -> None:
        super().__init__()
        self.values = values

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        return Prediction(self.values(features, noise).float(), grid[:, None, None])


class Network(nn.Module):
    """An encoder, hidden layers and the head's last stage.

    Each parameter is a view of one of `blocks` (member, weight), which make up `flat`. A member has `size` weights.
    """

    def __init__(
        self,
        architecture: Architecture,
        spaces: Spaces,
        top: Callable[[int, Layers], nn.Module],
        seeds: Sequence[int],
        grid: Tensor,
        bf16: bool = False,
    ) -> None:
        """`grid` (member, atom) is kept, not copied, and decides the device."""
        super().__init__()
        generators = [torch.Generator().manual_seed(derive(seed, Stream.WEIGHTS)) for seed in seeds]
        hidden = architecture.hidden
        layers = Layers(generators, spaces.actions, hidden[-1:], architecture.dueling, architecture.noisy)
        self.encoder = Encoder(spaces, layers, architecture.encoder, architecture.rescale)
        sizes = [self.encoder.size, *hidden[:-1]]
        self.hidden = nn.ModuleList(layers.linear(*pair) for pair in pairwise(sizes))
        self.top = top(sizes[-1], replace(layers, raw_features=not list(self.parameters())))
        self.grid, self.bf16 = grid, bf16
        self.to(grid.device)

        initial = [padded(parameter.data) for parameter in self.parameters()]
        self.flat, self.size = torch.cat([rows.flatten() for rows in initial]), sum(rows.shape[1] for rows in initial)
        self.blocks = [block.view(len(seeds), -1) for block in self.flat.split([rows.numel() for rows in initial])]
        for parameter, block in zip(self.parameters(), self.blocks, strict=True):
            parameter.data = block[:, : parameter[0].numel()].view_as(parameter)

    def forward(self, observation: Tensor, noise: Noise | None = None) -> Prediction:
        """`observation` is (member, batch, stack, byte). The result is float32 under any precision."""
        if not self.bf16:
            return self._predict(observation, noise)
        with torch.autocast(observation.device.type, torch.bfloat16, cache_enabled=False):
            return self._predict(observation, noise)

    def weights(self, member: int) -> dict[str, Tensor]:
        """A copy of one member's parameters, on the CPU."""
        return {name: value[member].detach().to("cpu", copy=True) for name, value in self.named_parameters()}

    def load_weights(self, member: int, weights: dict[str, Tensor]) -> None:
        for name, value in self.named_parameters():
            value.data[member] = weights[name]

    def _predict(self, observation: Tensor, noise: Noise | None) -> Prediction:
        x = self.encoder(observation)
        for layer in self.hidden:
            x = layer(x).relu_()
        return self.top(x, self.grid, noise)


def padded(weights: Tensor) -> Tensor:
    """(member, ...) as contiguous rows of whole cache lines, so that a member is aligned alike alone and in a pack."""
    rows = weights.flatten(1)
    return pad(rows, (0, missing)) if (missing := -rows.shape[1] % LINE) else rows.contiguous()
