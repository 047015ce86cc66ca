"""From a batch of observations to features (batch, `size`)."""

from typing import Any

import torch
from gymnasium.vector.utils import batch_space
from torch import Tensor, nn

from distq.envs.observations import Observation, assemble, blank_leaves, leaves_of
from distq.envs.parts import Part
from distq.envs.spaces import LARGE_IMAGE, Spaces, rebuild
from distq.errors import ConfigError
from distq.networks.images import image_encoder
from distq.networks.layers import Layers
from distq.networks.modes import evaluating
from distq.networks.standardize import Standardize


class Encoder(nn.Module):
    """Encodes each part of the observation in the way that suits it, and joins the features."""

    def __init__(self, spaces: Spaces, layers: Layers, kind: str, rescale: bool, normalize: bool) -> None:
        super().__init__()
        self.spaces = spaces
        encoders: list[_Image | _OneHot | _Vector] = []
        for part in spaces.parts:
            if part.is_image:
                encoders.append(_Image(part, spaces.frame_stack, layers, kind, normalize))
            elif part.counts:
                encoders.append(_OneHot(part, spaces.frame_stack))
            else:
                encoders.append(_Vector(part, spaces.frame_stack, rescale, normalize))
        self.encoders = nn.ModuleList(encoders)
        self.size = sum(encoder.size for encoder in encoders)

    def forward(self, observation: Observation) -> Tensor:
        pairs = zip(self.encoders, leaves_of(self.spaces, observation), strict=True)
        features = [encoder(leaf) for encoder, leaf in pairs]
        return torch.cat(features, 1) if len(features) > 1 else features[0]

    def fit(self, observation: Observation) -> None:
        """Scale each part by its statistics in these observations."""
        for encoder, leaf in zip(self.encoders, leaves_of(self.spaces, observation), strict=True):
            if isinstance(encoder, _Image | _Vector) and encoder.standardize is not None:
                encoder.standardize.fit(encoder.arranged(leaf))


class UserEncoder(nn.Module):
    """A user's module, which gets float32 in the space's own shape and values."""

    def __init__(self, spaces: Spaces, kind: type[nn.Module], kwargs: dict[str, Any]) -> None:
        super().__init__()
        self.spaces, space = spaces, rebuild(spaces.observation_space)
        self.module = kind(batch_space(space, spaces.frame_stack) if spaces.frame_stack > 1 else space, **kwargs)
        with torch.no_grad(), evaluating(self):
            features = self(assemble(spaces, blank_leaves(spaces, 2)))  # which shows the number of features
        if not (isinstance(features, Tensor) and features.dim() == 2 and len(features) == 2):
            returned = (
                f"shape {tuple(features.shape)}" if isinstance(features, Tensor) else f"a {type(features).__name__}"
            )
            raise ConfigError(f"it must return a tensor (batch, features), and for a batch of 2 it returned {returned}")
        self.size = features.shape[1]

    def forward(self, observation: Observation) -> Tensor:
        # Copies, since the module may scale its input in place.
        leaves = [leaf.to(torch.float32, copy=True) for leaf in leaves_of(self.spaces, observation)]
        return self.module(assemble(self.spaces, leaves))


class _Vector(nn.Module):
    centre: Tensor
    radius: Tensor

    def __init__(self, part: Part, stack: int, rescale: bool, normalize: bool) -> None:
        super().__init__()
        self.size, self.rescale = stack * part.size, rescale
        self.standardize = Standardize(self.size, part.dtype) if normalize else None
        for name, values in [("centre", part.centre), ("radius", part.radius)]:
            self.register_buffer(name, torch.tensor(values).expand(part.size).repeat(stack), persistent=False)

    def arranged(self, x: Tensor) -> Tensor:
        return x.reshape(-1, self.size)

    def forward(self, x: Tensor) -> Tensor:
        x = self.arranged(x)
        if self.standardize is not None:
            return self.standardize(x)
        return (x.float() - self.centre) / self.radius if self.rescale else x.float()


class _OneHot(nn.Module):
    offsets: Tensor

    def __init__(self, part: Part, stack: int) -> None:
        super().__init__()
        self.size = stack * sum(part.counts)
        counts, starts = torch.tensor(part.counts * stack), torch.tensor(part.starts * stack)
        self.register_buffer("offsets", counts.cumsum(0) - counts - starts, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        places = x.reshape(-1, len(self.offsets)).long() + self.offsets
        return torch.zeros(places.shape[0], self.size, device=x.device).scatter_(1, places, 1.0)


class _Image(nn.Module):
    def __init__(self, part: Part, stack: int, layers: Layers, kind: str, normalize: bool) -> None:
        super().__init__()
        self.part, self.stack = part, stack * part.frames
        height, width, channels = part.image_shape
        # A grid's channels may hold different things, and an image's all hold brightness.
        scales = self.stack * channels if min(height, width) < LARGE_IMAGE else 1
        self.standardize = Standardize(scales, part.dtype, squashes=part.dtype != "uint8") if normalize else None
        frames = part.grey_frames if self.stack == 1 else self.stack
        self.net = image_encoder(kind, height, width, self.stack * channels, frames, layers)
        self.size = self.net.size

    def arranged(self, x: Tensor) -> Tensor:
        """Return the frames as (batch, height, width, channel)."""
        height, width, channels = self.part.image_shape
        if self.part.channels_first:
            return _interleave(x.reshape(-1, self.stack, channels, height, width).movedim(2, -1))
        return _interleave(x.reshape(-1, self.stack, height, width, channels))

    def forward(self, x: Tensor) -> Tensor:
        device = x.device.type
        is_exact_in_bf16 = x.dtype == torch.uint8 and torch.is_autocast_enabled(device)
        pixels = self.arranged(x).to(torch.bfloat16 if is_exact_in_bf16 else torch.float32, copy=True)
        if self.standardize is not None:
            pixels = self.standardize(pixels)
        elif self.part.peak != 1:
            pixels.mul_(1 / self.part.peak)
        return self.net(pixels.movedim(-1, 1))


def _interleave(x: Tensor) -> Tensor:
    """Merge the stack into the channels: (batch, stack, height, width, channel) -> (..., channel × stack)."""
    batch, stack, height, width, _ = x.shape
    if stack == 1 or x.is_floating_point():
        return x.movedim(1, -1).flatten(3)
    # The same, as a shuffle of one channels-last pixel, is 15 times as fast on bytes.
    return torch.channel_shuffle(x.reshape(batch, 1, 1, -1).movedim(-1, 1), stack).reshape(batch, height, width, -1)
