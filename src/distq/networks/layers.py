"""The layers of the shipped networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from distq.maths.randomness import Noise

Norm = Literal["none", "dense", "layer"]  # where LayerNorm goes: nowhere, after linear layers, or after all
Activation = Literal["relu", "leaky_relu", "elu", "gelu", "silu", "tanh"]
ACTIVATIONS: dict[Activation, type[nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
}


class NoisyLinear(nn.Linear):
    """Factorised Gaussian weight noise (Fortunato et al. 2018). Without `noise` it uses the mean weights."""

    def __init__(self, inputs: int, outputs: int, sigma: float) -> None:
        super().__init__(inputs, outputs)
        self.weight_scale = nn.Parameter(torch.full_like(self.weight, sigma * inputs**-0.5))
        self.bias_scale = nn.Parameter(torch.full_like(self.bias, sigma * inputs**-0.5))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        mean = super().forward(x)
        if noise is None:
            return mean
        draws = noise.normal(self.in_features + self.out_features)
        before, after = (draws.sign() * draws.abs().sqrt()).split([self.in_features, self.out_features])
        return mean + linear(x * before, self.weight_scale, self.bias_scale) * after


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of each pixel of (batch, channel, height, width)."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class Block(nn.Module):
    """A linear or convolutional layer, then any normalisation, then the activation."""

    def __init__(self, layer: nn.Module, norm: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        self.layer, self.norm, self.activation = layer, norm, activation

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        return self.activation(self.norm(_through(self.layer, x, noise)))


class MLP(nn.Module):
    def __init__(self, hidden: Sequence[Block], output: nn.Linear) -> None:
        super().__init__()
        self.hidden, self.output = nn.ModuleList(hidden), output

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        for block in self.hidden:
            x = block(x, noise)
        if not torch.is_autocast_enabled(x.device.type):
            return _through(self.output, x, noise)
        with torch.autocast(x.device.type, enabled=False):  # bf16's three digits could not tell two actions apart
            return _through(self.output, x.float(), noise)


class ActionValues(nn.Module):
    """(batch, feature) -> (batch, action, output). With a `value` stream it is dueling (Wang et al. 2016)."""

    def __init__(self, actions: int, advantage: MLP, value: MLP | None) -> None:
        super().__init__()
        self.actions, self.advantage, self.value = actions, advantage, value

    def forward(self, features: Tensor, noise: Noise | None = None) -> Tensor:
        advantage = self.advantage(features, noise).unflatten(1, (self.actions, -1))
        if self.value is None:
            return advantage
        return self.value(features, noise)[:, None] + advantage - advantage.mean(1, keepdim=True)

    def multiply(self, factor: float) -> None:
        """Change the last layers, so that every output is `factor` times what it was."""
        for stream in filter(None, (self.advantage, self.value)):
            for parameter in stream.output.parameters():
                parameter.mul_(factor)


@dataclass(frozen=True)
class Layers:
    """Makes layers in the style that the `network` keys ask for."""

    actions: int
    last_hidden: Sequence[int] = ()
    dueling: bool = False
    noisy_sigma: float | None = None  # None for layers without noise
    norm: Norm = "none"
    activation: Activation = "relu"
    zero_output: bool = False
    raw_features: bool = False  # whether the output layer gets an observation that no learned layer has seen

    def dense(self, inputs: int, outputs: int) -> Block:
        return self._block(nn.Linear(inputs, outputs), outputs)

    def conv(self, inputs: int, outputs: int, size: int, stride: int) -> Block:
        norm = ChannelNorm(outputs) if self.norm == "layer" else nn.Identity()
        return Block(nn.Conv2d(inputs, outputs, size, stride), norm, self._activation())

    def over_patches(self, inputs: int, outputs: int) -> Block:
        """Return a convolution block that is written as a linear layer over patches."""
        norm = nn.LayerNorm(outputs) if self.norm == "layer" else nn.Identity()
        return Block(nn.Linear(inputs, outputs), norm, self._activation())

    def conv_activation(self, channels: int) -> nn.Module:
        """Return any normalisation and the activation, for use apart from a convolution."""
        norm = ChannelNorm(channels) if self.norm == "layer" else nn.Identity()
        return nn.Sequential(norm, ACTIVATIONS[self.activation]())

    def action_values(self, inputs: int, outputs: int) -> ActionValues:
        """Return the last hidden layer, followed by `outputs` numbers for each action."""

        def layer(inputs: int, outputs: int) -> nn.Linear:
            if self.noisy_sigma is None:
                return nn.Linear(inputs, outputs)
            return NoisyLinear(inputs, outputs, self.noisy_sigma)

        def stream(width: int) -> MLP:
            sizes = [inputs, *self.last_hidden]
            hidden = [self._block(layer(before, after), after) for before, after in pairwise(sizes)]
            output = layer(sizes[-1], width)
            if self.zero_output:
                nn.init.zeros_(output.weight)
                nn.init.zeros_(output.bias)
            return MLP(hidden, output)

        return ActionValues(self.actions, stream(self.actions * outputs), stream(outputs) if self.dueling else None)

    def _block(self, layer: nn.Module, width: int) -> Block:
        return Block(layer, nn.Identity() if self.norm == "none" else nn.LayerNorm(width), self._activation())

    def _activation(self) -> nn.Module:
        return nn.ReLU(inplace=True) if self.activation == "relu" else ACTIVATIONS[self.activation]()


def _through(layer: nn.Module, x: Tensor, noise: Noise | None) -> Tensor:
    return layer(x, noise) if isinstance(layer, NoisyLinear) else layer(x)
