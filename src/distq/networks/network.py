"""The whole network, and what it predicts."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import pairwise
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import torch
from pydantic import Field, field_validator, model_validator
from torch import Tensor, nn

from distq.component import Number, Section, Widths, find_class
from distq.envs.observations import Observation, extended
from distq.envs.spaces import Spaces
from distq.errors import ConfigError, nearest
from distq.maths.randomness import Noise
from distq.networks.encoder import Encoder, UserEncoder
from distq.networks.images import PooledGrid
from distq.networks.layers import ActionValues, Activation, Block, Layers, Norm
from distq.networks.standardize import Standardize

ENCODERS = ("auto", "pooled", "deep", "deep_map", "nature", "efficient", "impala")
SMALL_WEIGHTS = 1_000_000


class NetworkConfig(Section):
    hidden: Widths = (128, 128)
    encoder: str = "auto"  # one of ENCODERS, or the dotted name of an nn.Module
    encoder_kwargs: dict[str, Any] = Field(default_factory=dict)
    norm: Norm = "none"
    activation: Activation = "relu"
    dueling: bool = False
    noisy: bool = False
    noisy_sigma: Number = Field(0.5, ge=0)
    zero_output: bool = False
    rescale: bool = False
    normalize: bool = False

    @property
    def user_encoder(self) -> type[nn.Module] | None:
        return None if self.encoder in ENCODERS else find_class(self.encoder, nn.Module)

    @property
    def standardizes(self) -> bool:
        """Return whether observations are standardised. Those of a user's encoder never are."""
        return self.normalize and self.encoder in ENCODERS

    @field_validator("encoder")
    @classmethod
    def _known(cls, name: str) -> str:
        if "." in name or ":" in name:
            find_class(name, nn.Module)
        elif name not in ENCODERS:
            choices = f"{', '.join(ENCODERS)} or a class, as in my_nets.Conv"
            raise ConfigError(f"there is no encoder {name}.{nearest(name, ENCODERS)} Choose {choices}")
        return name

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        if self.encoder_kwargs and self.encoder in ENCODERS:
            raise ConfigError(f"encoder_kwargs are for an encoder of your own, and network.encoder is {self.encoder}")
        if self.rescale and self.encoder not in ENCODERS:
            raise ConfigError(
                "your encoder gets the space's own values. Set network.rescale=false, and scale them there"
            )
        return self


class Prediction(NamedTuple):
    """What a network gives for a batch. The head says what it means."""

    values: Tensor  # (batch, action, atom)
    grid: Tensor  # the points that the values belong to: (atom,), or (batch, 1, atom) if each state has its own
    extras: Mapping[str, Tensor] = MappingProxyType({})  # whatever else the head needs, each (batch, action or 1, any)
    scale: Tensor | None = None  # the return that is 1 in the head's units, unless those are the real ones
    # After learning from a log, this returns the actions that it rules out, and each one's penalty (batch, action).
    restraint: Callable[[], tuple[Tensor, Tensor]] | None = None

    def in_float32(self, scale: Tensor | None) -> "Prediction":
        extras = {name: extra.float() for name, extra in self.extras.items()}
        return Prediction(self.values.float(), self.grid.float(), extras, scale)

    def select(self, action: Tensor) -> "Prediction":
        """Return the prediction for one action (batch,) in each state. Its tensors have no action axis."""

        def pick(tensor: Tensor) -> Tensor:
            if tensor.dim() == 1:
                return tensor
            if tensor.shape[1] > 1:
                tensor = tensor.gather(1, action[:, None, None].expand(-1, 1, tensor.shape[2]))
            return tensor.squeeze(1)

        extras = {name: pick(extra) for name, extra in self.extras.items()}
        return Prediction(pick(self.values), pick(self.grid), extras, self.scale)

    def squeeze_action(self) -> "Prediction":
        """Drop the action axis of a critic's prediction, which has one entry there."""
        return self.select(self.values.new_zeros(self.values.shape[0], dtype=torch.long))


class OnGrid(nn.Module):
    """The usual output layer: a value for each action and each point of the grid."""

    def __init__(self, values: ActionValues) -> None:
        super().__init__()
        self.values = values

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        return Prediction(self.values(features, noise), grid)


class Logits(OnGrid):
    """Logits over uneven atoms. Those of far atoms start too low to move the mean, until they are learned."""

    prior: Tensor

    def __init__(self, values: ActionValues, atoms: int) -> None:
        super().__init__(values)
        self.register_buffer("prior", torch.zeros(atoms), persistent=False)

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        return Prediction(self.values(features, noise) + self.prior, grid)

    def follow(self, grid: Tensor) -> None:
        outer = max(1, len(grid) // 6) if len(grid) > 3 else 0
        width = grid[-1 - outer] - grid[outer]
        self.prior.copy_(-1.5 * ((grid - grid[len(grid) // 2]).abs() / (4 * width)).clamp(min=1).log())


OutputLayer = Callable[[int, Layers], nn.Module]


class Network(nn.Module):
    """What every algorithm's network starts with. Its initial weights come from the global generator."""

    grid: Tensor
    scale: Tensor  # about a tenth of a typical return's size
    threshold_range: Tensor  # the lowest and the highest threshold, if it takes one

    def __init__(self, architecture: NetworkConfig, spaces: Spaces, grid: Tensor, takes_threshold: bool) -> None:
        super().__init__()
        self.architecture, self.horizon = architecture, spaces.horizon
        self.layers = Layers(
            spaces.actions,
            last_hidden=architecture.hidden[-1:],
            dueling=architecture.dueling,
            noisy_sigma=architecture.noisy_sigma if architecture.noisy else None,
            norm=architecture.norm,
            activation=architecture.activation,
            zero_output=architecture.zero_output,
        )
        self.encoder: Encoder | UserEncoder
        if kind := architecture.user_encoder:
            self.encoder = UserEncoder(spaces, kind, architecture.encoder_kwargs)
        else:
            self.encoder = Encoder(
                spaces, self.layers, architecture.encoder, architecture.rescale, architecture.normalize
            )
        self.feature_size = self.encoder.size + (spaces.horizon is not None) + takes_threshold
        self.takes_threshold = takes_threshold
        if takes_threshold:
            self.register_buffer("threshold_range", torch.tensor([-1.0, 1.0]))
        self.register_buffer("grid", grid.clone(), persistent=False)
        self.register_buffer("scale", torch.ones(()))
        self.bf16 = False
        self.is_scaled = False  # whether predictions are in units of `scale`

    @property
    def size(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @property
    def is_small(self) -> bool:
        """Return whether call overhead outweighs arithmetic. Convolutions cost much for their few weights."""
        convolutions = {layer for layer in self.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d)}
        cheap = {layer.filters for layer in self.modules() if isinstance(layer, PooledGrid)}  # it has few pixels
        return self.size < SMALL_WEIGHTS and not convolutions - cheap

    def normalized_weights(self) -> set[Tensor]:
        """Return the weights that LayerNorm follows. It undoes their scale, so their decay does not shrink Z."""
        blocks = [module for module in self.modules() if isinstance(module, Block)]
        blocks = [block for block in blocks if isinstance(block.norm, nn.LayerNorm)]
        return {weight for block in blocks for weight in block.layer.parameters() if weight.dim() > 1}

    def standardizers(self) -> list[Standardize]:
        return [module for module in self.modules() if isinstance(module, Standardize)]

    def set_grid(self, grid: Tensor) -> None:
        self.grid.copy_(grid)
        for module in self.modules():
            if isinstance(module, Logits):
                module.follow(self.grid)

    @torch.no_grad()
    def set_scale(self, scale: float, keeps_z: bool) -> None:
        """Set the return scale. With `keeps_z` the last layers compensate, as in PopArt (van Hasselt et al. 2016)."""
        factor = float(self.scale) / scale
        self.scale.fill_(scale)
        for module in self.modules():
            if keeps_z and isinstance(module, ActionValues):
                module.multiply(factor)

    def precision(self) -> AbstractContextManager[Any]:
        device = self.grid.device.type
        return torch.autocast(device, torch.bfloat16, cache_enabled=False) if self.bf16 else nullcontext()

    def features(self, observation: Observation) -> Tensor:
        """Return the encoder's (batch, feature), and then any time left and any threshold."""
        given = extended(observation)
        with self.precision():
            features = [self.encoder(given.observation)]
        if given.steps_left is not None and self.horizon is not None:
            features.append(given.steps_left[:, None] * (2 / self.horizon) - 1)  # it falls from 1 to −1
        if self.takes_threshold:
            low, high = self.threshold_range
            # No return reaches the highest threshold, so there the policy maximises the mean.
            threshold = high.expand(features[0].shape[0]) if given.threshold is None else given.threshold
            features.append(((threshold - low) / (high - low) * 4 - 2)[:, None])
        return torch.cat(features, 1) if len(features) > 1 else features[0]

    def within_range(self, threshold: Tensor) -> Tensor:
        return threshold.clamp(*self.threshold_range)

    def finished(self, output: Any) -> Prediction:
        """Return what an output layer gave, in float32 and with its units."""
        return Prediction(*output).in_float32(self.scale if self.is_scaled else None)

    def value_layers(self, inputs: int, output_layer: OutputLayer) -> tuple[nn.Sequential, nn.Module]:
        """Return all hidden layers but the last, and the head's output layer, which includes the last."""
        sizes = [inputs, *self.architecture.hidden[:-1]]
        hidden = nn.Sequential(*(self.layers.dense(before, after) for before, after in pairwise(sizes)))
        raw = not [*self.encoder.parameters(), *hidden]
        return hidden, output_layer(sizes[-1], replace(self.layers, raw_features=raw))


class QNetwork(Network):
    """From an observation to a prediction for every action."""

    def __init__(
        self,
        architecture: NetworkConfig,
        spaces: Spaces,
        grid: Tensor,
        takes_threshold: bool,
        output_layer: OutputLayer,
    ) -> None:
        super().__init__(architecture, spaces, grid, takes_threshold)
        self.hidden, self.output = self.value_layers(self.feature_size, output_layer)

    def forward(self, observation: Observation, noise: Noise | None = None) -> Prediction:
        """Return the prediction, always in float32. Without `noise`, the shipped layers draw no random numbers."""
        features = self.features(observation)
        with self.precision():
            return self.finished(self.output(self.hidden(features), self.grid, noise))
