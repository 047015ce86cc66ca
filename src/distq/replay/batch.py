"""What an update learns from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor
from torch.utils._pytree import tree_map_only

from distq.envs.observations import Observation, decode
from distq.envs.spaces import Spaces


class Sequence(NamedTuple):
    """The K single steps that start at each sample. Past an episode's end, its last observation repeats."""

    observation: Observation  # (batch, K + 1, ...)
    action: Tensor  # (batch, K), or (batch, K, dimension)
    reward: Tensor  # (batch, K), like the rest. It is 0 past an episode's end, as the discount is
    discount: Tensor
    valid: Tensor  # false past an episode's end
    explored: Tensor  # under `agent.cut_traces`, whether the action was other than the policy's


@dataclass
class Batch:
    """Transitions of up to n steps."""

    observation: Observation
    action: Tensor  # indices (batch,), or continuous actions (batch, dimension) from −1 to 1
    reward: Tensor  # the discounted sum over the steps
    discount: Tensor  # what multiplies the value of `next_observation`: 0 after a terminal
    next_observation: Observation
    weight: Tensor  # the importance weight
    sequence: Sequence | None = None  # if `replay.sequence_length` is set, or beside twin critics

    def first_steps(self) -> "Batch":
        """Return the first step of each transition, which its sequence holds."""
        assert self.sequence is not None
        next_observation = tree_map_only(Tensor, lambda leaf: leaf[:, 1], self.sequence.observation)
        reward, discount = self.sequence.reward[:, 0], self.sequence.discount[:, 0]
        return replace(self, reward=reward, discount=discount, next_observation=next_observation)


class Sample(NamedTuple):
    """A batch as the replay holds it. Few large tensors reach a GPU, or a captured update, sooner than many small."""

    frames: Tensor  # (2, batch, stack, byte)
    numbers: Tensor  # (row, batch): the action's rows, then the reward, the discount and the weight
    sequence_frames: Tensor | None = None  # (batch, K + 1, stack, byte)
    sequence_numbers: Tensor | None = None  # (row, batch, K): the action's rows, then those of `Sequence` in order

    def batch(self, spaces: Spaces) -> Batch:
        observation, next_observation = (decode(spaces, frames) for frames in self.frames)
        action = _action(spaces, self.numbers[:-3])
        reward, discount, weight = self.numbers[-3:]
        return Batch(observation, action, reward, discount, next_observation, weight, self._sequence(spaces))

    def _sequence(self, spaces: Spaces) -> Sequence | None:
        frames, numbers = self.sequence_frames, self.sequence_numbers
        if frames is None or numbers is None:
            return None
        flat = decode(spaces, frames.flatten(0, 1))
        observation = tree_map_only(Tensor, lambda leaf: leaf.unflatten(0, frames.shape[:2]), flat)
        reward, discount, valid, explored = numbers[-4:]
        return Sequence(observation, _action(spaces, numbers[:-4]), reward, discount, valid.bool(), explored.bool())


def _action(spaces: Spaces, rows: Tensor) -> Tensor:
    return rows.movedim(0, -1) if spaces.is_continuous else rows[0].long()
