"""From stored observations, which are bytes, to features."""

import torch
from torch import Tensor, nn

from distq.envs.spaces import Part, Spaces
from distq.networks.images import image_encoder
from distq.networks.layers import Layers


class Encoder(nn.Module):
    """Encodes each part of the observation in the way that suits it, and joins the features."""

    def __init__(self, spaces: Spaces, layers: Layers, kind: str, rescale: bool) -> None:
        super().__init__()
        self.parts = spaces.parts
        encoders: list[_Image | _OneHot | _Vector] = []
        for part in spaces.parts:
            if part.is_image:
                encoders.append(_Image(part, spaces.frame_stack, layers, kind))
            elif part.counts:
                encoders.append(_OneHot(part, spaces.frame_stack))
            else:
                encoders.append(_Vector(part, spaces.frame_stack, rescale))
        self.encoders = nn.ModuleList(encoders)
        self.size = sum(encoder.size for encoder in encoders)

    def forward(self, observation: Tensor) -> Tensor:
        """(member, batch, stack, byte) -> (member, batch, `size`)."""
        if len(self.parts) == 1:
            return self.encoders[0](self.parts[0].read(observation))
        pieces = observation.split([part.bytes for part in self.parts], -1)
        triples = zip(self.encoders, self.parts, pieces, strict=True)
        own = torch.contiguous_format
        return torch.cat([encode(part.read(piece.clone(memory_format=own))) for encode, part, piece in triples], -1)


class _Vector(nn.Module):
    centre: Tensor
    radius: Tensor

    def __init__(self, part: Part, stack: int, rescale: bool) -> None:
        super().__init__()
        self.size, self.rescale = stack * part.size, rescale
        self.register_buffer("centre", torch.tensor(part.centre), persistent=False)
        self.register_buffer("radius", torch.tensor(part.radius), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.centre) / self.radius if self.rescale else x.float()).flatten(2)


class _OneHot(nn.Module):
    offsets: Tensor

    def __init__(self, part: Part, stack: int) -> None:
        super().__init__()
        self.width = sum(part.counts)
        self.size = stack * self.width
        counts = torch.tensor(part.counts)
        self.register_buffer("offsets", counts.cumsum(0) - counts - torch.tensor(part.starts), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        # A failed member's slots hold zeros, which need not be in the space.
        places = (x + self.offsets).clamp(0, self.width - 1)
        return torch.zeros(*x.shape[:-1], self.width, device=x.device).scatter_(-1, places, 1.0).flatten(2)


class _Image(nn.Module):
    def __init__(self, part: Part, stack: int, layers: Layers, kind: str) -> None:
        super().__init__()
        self.part = part
        height, width, channels = part.image_shape
        self.net = image_encoder(kind, height, width, stack * channels, layers)
        self.size = self.net.size

    def forward(self, x: Tensor) -> Tensor:
        height, width, channels = self.part.image_shape
        if self.part.channels_first:
            x = x.unflatten(-1, (channels, height, width)).movedim(-3, -1)
        else:
            x = x.unflatten(-1, (height, width, channels))
        pixels = _interleave(x).to(torch.float32, copy=True)
        return self.net(pixels if self.part.peak == 1 else pixels.mul_(1 / self.part.peak))


def _interleave(x: Tensor) -> Tensor:
    """(member, batch, stack, height, width, channel) -> (member, batch, height, width, channel × stack)."""
    members, batch, stack, height, width, _ = x.shape
    if stack > 1:  # as a shuffle of one channels-last pixel, it is 15 times as fast as a transposition
        x = torch.channel_shuffle(x.reshape(members * batch, 1, 1, -1).movedim(-1, 1), stack)
    return x.reshape(members, batch, height, width, -1)
