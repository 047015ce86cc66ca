"""A batch of observations as tensors, in the structure and shape of the environment's own space."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from distq.envs.parts import Part, Path
from distq.envs.spaces import Spaces

# A tensor (batch, ...), or a dict or tuple of them. With a frame stack, each is (batch, stack, ...).
# In a run with action masks or a finite horizon, it comes inside an `Extended`.
Observation = Any


class Extended(NamedTuple):
    observation: Observation
    mask: Tensor | None = None  # (batch, action), which is 0 for an illegal action
    steps_left: Tensor | None = None  # (batch,)

    @property
    def threshold(self) -> None:
        return None


class WithThreshold(NamedTuple):
    """What a policy that maximises a utility of the whole return goes by."""

    observation: Observation
    mask: Tensor | None
    steps_left: Tensor | None
    threshold: Tensor  # (batch,): the return that is still needed


def extended(observation: Observation) -> Extended | WithThreshold:
    return observation if isinstance(observation, Extended | WithThreshold) else Extended(observation)


def with_threshold(observation: Observation, threshold: Tensor) -> WithThreshold:
    given = extended(observation)
    return WithThreshold(given.observation, given.mask, given.steps_left, threshold)


def decode(spaces: Spaces, frames: Tensor) -> Observation:
    """Return the observations in stored frames (batch, stack, byte). Each part keeps its own dtype."""
    stored, pieces = [*spaces.parts, *spaces.extras], [frames]
    if len(stored) > 1:  # a part's bytes may start anywhere, and a float's may not
        pieces = list(frames.split([part.bytes for part in stored], -1))
        pieces = [piece.clone(memory_format=torch.contiguous_format) for piece in pieces]
    count = len(spaces.parts)
    leaves = []
    for part, piece in zip(spaces.parts, pieces[:count], strict=True):
        leaves.append(_read(part, piece).view(-1, *shape_of(spaces, part)))
    for part, piece in zip(spaces.extras, pieces[count:], strict=True):
        leaves.append(_read(part, piece[:, -1]).view(-1, *part.shape))
    return assemble(spaces, leaves)


def shape_of(spaces: Spaces, part: Part) -> tuple[int, ...]:
    """Return the shape that a part has in one observation."""
    return (spaces.frame_stack, *part.shape) if spaces.frame_stack > 1 else part.shape


def blank_leaves(spaces: Spaces, batch: int) -> list[Tensor]:
    """Return a float32 batch for each part, to try a network on: its first category if it has any, or else zeros."""
    blanks = [torch.tensor(part.starts or [0] * part.size).view(part.shape).float() for part in spaces.parts]
    return [
        blank.expand(batch, *shape_of(spaces, part)).clone() for blank, part in zip(blanks, spaces.parts, strict=True)
    ]


def assemble(spaces: Spaces, leaves: list[Tensor]) -> Observation:
    """Build an observation from a tensor for each of `spaces.parts`, and optionally each of `spaces.extras`."""
    observation = _nest({part.path: leaf for part, leaf in zip(spaces.parts, leaves, strict=False)})
    extras = {str(part.path[0]): leaf for part, leaf in zip(spaces.extras, leaves[len(spaces.parts) :], strict=False)}
    return Extended(observation, **extras) if extras else observation


def leaves_of(spaces: Spaces, observation: Observation) -> list[Any]:
    """Return a tensor for each of `spaces.parts`."""
    leaves = []
    for part in spaces.parts:
        leaf = extended(observation).observation
        for key in part.path:
            leaf = leaf[key]
        leaves.append(leaf)
    return leaves


def state_numbers(spaces: Spaces, observation: Observation) -> Tensor:
    """Return tabular observations as row numbers (batch,)."""
    (states,) = leaves_of(spaces, observation)
    return states.flatten() - spaces.parts[0].starts[0]


def _read(part: Part, data: Tensor) -> Tensor:
    """View bytes (..., byte) as the part's own dtype."""
    return data.view(getattr(torch, part.dtype))


def _nest(leaves: dict[Path, Tensor]) -> Observation:
    if () in leaves:
        return leaves[()]
    keys = list(dict.fromkeys(path[0] for path in leaves))
    children = {key: _nest({path[1:]: leaf for path, leaf in leaves.items() if path[0] == key}) for key in keys}
    return tuple(children.values()) if keys == list(range(len(keys))) else children
