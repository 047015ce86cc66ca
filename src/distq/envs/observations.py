"""A batch of observations as tensors, in the structure and shape of the environment's own space."""

from typing import Any

import torch
from torch import Tensor

from distq.envs.spaces import Part, Spaces

# A tensor (batch, ...), or a dict or tuple of them. With a frame stack, each is (batch, stack, ...).
Observation = Any


def decode(spaces: Spaces, frames: Tensor) -> Observation:
    """From stored frames (batch, stack, byte). Each part keeps its own dtype."""
    pieces = [frames]
    if len(spaces.parts) > 1:  # a part's bytes may start anywhere, and a float's may not
        pieces = list(frames.split([part.bytes for part in spaces.parts], -1))
        pieces = [piece.clone(memory_format=torch.contiguous_format) for piece in pieces]
    pairs = zip(spaces.parts, pieces, strict=True)
    return assemble(spaces, [part.read(piece).view(-1, *shape_of(spaces, part)) for part, piece in pairs])


def shape_of(spaces: Spaces, part: Part) -> tuple[int, ...]:
    """The shape that a part has in one observation."""
    return (spaces.frame_stack, *part.shape) if spaces.frame_stack > 1 else part.shape


def blank_leaves(spaces: Spaces, batch: int) -> list[Tensor]:
    """A float32 batch for each part, to try a network on: the first category where there are any, or else zeros."""
    blanks = [torch.tensor(part.starts or [0] * part.size).view(part.shape).float() for part in spaces.parts]
    return [
        each.expand(batch, *shape_of(spaces, part)).clone() for each, part in zip(blanks, spaces.parts, strict=True)
    ]


def assemble(spaces: Spaces, leaves: list[Tensor]) -> Observation:
    """From a tensor for each of `spaces.parts`."""
    return _nest({part.path: leaf for part, leaf in zip(spaces.parts, leaves, strict=True)})


def leaves_of(spaces: Spaces, observation: Observation) -> list[Any]:
    """The inverse of `assemble`."""
    leaves = []
    for part in spaces.parts:
        leaf = observation
        for key in part.path:
            leaf = leaf[key]
        leaves.append(leaf)
    return leaves


def state_numbers(spaces: Spaces, observation: Observation) -> Tensor:
    """Tabular observations as row numbers (batch,)."""
    (states,) = leaves_of(spaces, observation)
    return states.flatten() - spaces.parts[0].starts[0]


def _nest(leaves: dict[tuple[int | str, ...], Tensor]) -> Observation:
    if () in leaves:
        return leaves[()]
    keys = list(dict.fromkeys(path[0] for path in leaves))
    children = {key: _nest({path[1:]: leaf for path, leaf in leaves.items() if path[0] == key}) for key in keys}
    return tuple(children.values()) if keys == list(range(len(keys))) else children
