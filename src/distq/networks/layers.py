"""Layers that hold separate weights for each member of a pack."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from distq.maths.randomness import Noise
from distq.networks.products import affine


def _initial(generators: Sequence[torch.Generator], fan_in: int, *shape: int) -> nn.Parameter:
    """PyTorch's default, uniform within ±1/√fan_in, from each member's own generator."""
    bound = fan_in**-0.5
    return nn.Parameter(torch.stack([torch.empty(shape).uniform_(-bound, bound, generator=g) for g in generators]))


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__()
        self.weight = _initial(generators, inputs, inputs, outputs)
        self.bias = _initial(generators, inputs, 1, outputs)

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        return affine(x, self.weight, self.bias)


class NoisyLinear(Linear):
    """Factorised Gaussian weight noise (Fortunato et al. 2018). Without `noise` it uses the mean weights."""

    def __init__(self, inputs: int, outputs: int, generators: Sequence[torch.Generator]) -> None:
        super().__init__(inputs, outputs, generators)
        self.weight_scale = nn.Parameter(torch.full_like(self.weight, 0.5 * inputs**-0.5))
        self.bias_scale = nn.Parameter(torch.full_like(self.bias, 0.5 * inputs**-0.5))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        mean = super().forward(x)
        if noise is None:
            return mean
        _, inputs, outputs = self.weight.shape
        draws = noise.normal(1, inputs + outputs)
        before, after = (draws.sign() * draws.abs().sqrt()).split([inputs, outputs], -1)
        return mean + affine(x * before, self.weight_scale, self.bias_scale) * after


def patches(x: Tensor, size: int, stride: int) -> Tensor:
    """(member, batch, height, width, channel) -> (member, batch, row, column, size × size × channel)."""
    channels = x.shape[-1]
    return x.flatten(3).unfold(2, size, stride).unfold(3, size * channels, stride * channels).flatten(4)


class Conv(nn.Module):
    """A convolution over (member, batch, height, width, channel), run member by member."""

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int, generators: Sequence[torch.Generator]
    ) -> None:
        super().__init__()
        self.weight = _initial(generators, inputs * size**2, outputs, size, size, inputs)
        self.bias = _initial(generators, inputs * size**2, outputs)
        self.stride = stride

    def forward(self, x: Tensor, padding: int = 0) -> Tensor:
        def one(images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            result = conv2d(images.movedim(-1, 1), weight.movedim(-1, 1), bias, self.stride, padding)
            return result.movedim(1, -1)

        if x.is_cpu and x.shape[1] == 1 and not padding:  # for one image, oneDNN is slower than a product
            cut = patches(x, self.weight.shape[2], self.stride)
            return affine(cut.flatten(1, 3), self.weight.flatten(2).mT, self.bias[:, None]).unflatten(1, cut.shape[1:4])
        if len(x) == 1:  # views, where stacking would copy
            return one(x.squeeze(0), self.weight.squeeze(0), self.bias.squeeze(0))[None]
        return torch.stack([one(*own) for own in zip(x, self.weight, self.bias, strict=True)])


class Perceptron(nn.Module):
    """Linear layers with a ReLU between each two."""

    def __init__(self, layers: Sequence[Linear]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, noise: Noise | None) -> Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(x.relu_() if depth else x, noise)
        return x


class ActionValues(nn.Module):
    """Features to (member, batch, action, output). With a `value` stream it is dueling (Wang et al. 2016)."""

    def __init__(self, actions: int, advantage: Perceptron, value: Perceptron | None) -> None:
        super().__init__()
        self.actions, self.advantage, self.value = actions, advantage, value

    def forward(self, features: Tensor, noise: Noise | None) -> Tensor:
        advantage = self.advantage(features, noise).unflatten(-1, (self.actions, -1))
        if self.value is None:
            return advantage
        return self.value(features, noise)[:, :, None] + advantage - advantage.mean(2, keepdim=True)


@dataclass(frozen=True)
class Layers:
    """Makes the layers of one pack, in the style that its config asks for."""

    generators: Sequence[torch.Generator]
    actions: int
    last_hidden: Sequence[int] = ()
    dueling: bool = False
    noisy: bool = False
    raw_features: bool = False  # whether `top` gets an observation that no learned layer has seen

    def linear(self, inputs: int, outputs: int) -> Linear:
        return Linear(inputs, outputs, self.generators)

    def conv(self, inputs: int, outputs: int, size: int, stride: int = 1) -> Conv:
        return Conv(inputs, outputs, size, stride, self.generators)

    def top(self, inputs: int, outputs: int) -> ActionValues:
        """The last hidden layer, then `outputs` numbers for each action."""
        kind = NoisyLinear if self.noisy else Linear

        def stream(width: int) -> Perceptron:
            sizes = pairwise([inputs, *self.last_hidden, width])
            return Perceptron([kind(before, after, self.generators) for before, after in sizes])

        return ActionValues(self.actions, stream(self.actions * outputs), stream(outputs) if self.dueling else None)
