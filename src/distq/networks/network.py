"""The whole network, and what it predicts."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

import torch
from pydantic import Field, field_validator, model_validator
from torch import Tensor, nn

from distq.component import Count, Number, Section, find_class
from distq.envs.observations import Observation
from distq.envs.spaces import Spaces
from distq.errors import BadInput, nearest
from distq.maths.randomness import Noise
from distq.networks.encoder import Encoder, UserEncoder
from distq.networks.layers import ActionValues, Activation, Layers

ENCODERS = ("auto", "nature", "efficient", "impala")
SMALL_WEIGHTS = 1_000_000  # below this, a network's time goes on calls and not on arithmetic


class Architecture(Section):
    hidden: tuple[Count, ...] = (128, 128)
    encoder: str = "auto"  # one of ENCODERS, or the dotted name of an nn.Module
    encoder_kwargs: dict[str, Any] = Field(default_factory=dict)
    norm: Literal["none", "layer"] = "none"
    activation: Activation = "relu"
    dueling: bool = False
    noisy: bool = False
    noisy_sigma: Number = Field(0.5, ge=0)
    rescale: bool = False

    @property
    def user_encoder(self) -> type[nn.Module] | None:
        return None if self.encoder in ENCODERS else find_class(self.encoder, nn.Module)

    @field_validator("encoder")
    @classmethod
    def _known(cls, name: str) -> str:
        if "." in name or ":" in name:
            find_class(name, nn.Module)
        elif name not in ENCODERS:
            choices = f"{', '.join(ENCODERS)} or a class, as in my_nets.Conv"
            raise BadInput(f"there is no encoder {name}.{nearest(name, ENCODERS)} Choose {choices}")
        return name

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        if self.encoder_kwargs and self.encoder in ENCODERS:
            raise BadInput(f"encoder_kwargs are for an encoder of your own, and network.encoder is {self.encoder}")
        if self.rescale and self.encoder not in ENCODERS:
            raise BadInput("your encoder gets the space's own values. Set network.rescale=false, and scale them there")
        return self


class Prediction(NamedTuple):
    """What a network gives for a batch. The head says what it means."""

    values: Tensor  # (batch, action, atom)
    grid: Tensor  # the points that the values belong to: (atom,), or (batch, 1, atom) if each state has its own
    extras: Mapping[str, Tensor] = MappingProxyType({})  # whatever else the head needs, each (batch, action or 1, any)

    def of(self, action: Tensor) -> "Prediction":
        """The prediction for one action (batch,) in each state. Its tensors have no action axis."""

        def pick(tensor: Tensor) -> Tensor:
            if tensor.dim() == 1:
                return tensor
            if tensor.shape[1] > 1:
                tensor = tensor.gather(1, action[:, None, None].expand(-1, 1, tensor.shape[2]))
            return tensor.squeeze(1)

        return Prediction(pick(self.values), pick(self.grid), {name: pick(each) for name, each in self.extras.items()})


class OnGrid(nn.Module):
    """The usual output layer: a value for each action and each point of the grid."""

    def __init__(self, values: ActionValues) -> None:
        super().__init__()
        self.values = values

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        return Prediction(self.values(features, noise), grid)


class Network(nn.Module):
    """An encoder, hidden layers and the head's output layer. Its initial weights come from the global generator."""

    grid: Tensor

    def __init__(
        self,
        architecture: Architecture,
        spaces: Spaces,
        output_layer: Callable[[int, Layers], nn.Module],
        grid: Tensor,
        bf16: bool = False,
    ) -> None:
        super().__init__()
        layers = Layers(
            spaces.actions,
            last_hidden=architecture.hidden[-1:],
            dueling=architecture.dueling,
            noisy_sigma=architecture.noisy_sigma if architecture.noisy else None,
            layer_norm=architecture.norm == "layer",
            activation=architecture.activation,
        )
        self.encoder: Encoder | UserEncoder
        if kind := architecture.user_encoder:
            self.encoder = UserEncoder(spaces, kind, architecture.encoder_kwargs)
        else:
            self.encoder = Encoder(spaces, layers, architecture.encoder, architecture.rescale)
        sizes = [self.encoder.size, *architecture.hidden[:-1]]
        self.hidden = nn.Sequential(*(layers.dense(before, after) for before, after in pairwise(sizes)))
        self.output = output_layer(sizes[-1], replace(layers, raw_features=not list(self.parameters())))
        self.register_buffer("grid", grid.clone(), persistent=False)
        self.bf16 = bf16

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def forward(self, observation: Observation, noise: Noise | None = None) -> Prediction:
        """Without `noise`, the shipped layers draw no random numbers. The result is float32 under any precision."""
        device = self.grid.device.type
        with torch.autocast(device, torch.bfloat16, cache_enabled=False) if self.bf16 else nullcontext():
            values, grid, extras = self.output(self.hidden(self.encoder(observation)), self.grid, noise)
        return Prediction(values.float(), grid.float(), {name: each.float() for name, each in extras.items()})
