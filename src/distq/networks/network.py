"""The whole network of a pack, and what it predicts."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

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

    All parameters are views of `flat` (member, weight), so that one row is one member's whole network.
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
        self.top = top(sizes[-1], layers)
        self.grid, self.bf16 = grid, bf16
        self.to(grid.device)

        self.flat = torch.zeros(len(seeds), sum(self._widths()), device=grid.device)
        for parameter, view in zip(self.parameters(), self.views(self.flat), strict=True):
            parameter.data = view.copy_(parameter.data)

    def forward(self, observation: Tensor, noise: Noise | None = None) -> Prediction:
        """`observation` is (member, batch, stack, byte). The result is float32 under any precision."""
        if not self.bf16:
            return self._predict(observation, noise)
        with torch.autocast(observation.device.type, torch.bfloat16, cache_enabled=False):
            return self._predict(observation, noise)

    def views(self, flat: Tensor) -> list[Tensor]:
        """`flat`, or a tensor like it, cut into the shapes of the parameters."""
        pieces = zip(flat.split(self._widths(), 1), self.parameters(), strict=True)
        return [piece[:, : like[0].numel()].view_as(like) for piece, like in pieces]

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

    def _widths(self) -> list[int]:
        """Whole cache lines, so that a member's weights are aligned alike alone and in a pack."""
        return [-(-parameter[0].numel() // LINE) * LINE for parameter in self.parameters()]
