"""What an update learns from."""

from functools import cached_property

from torch import Tensor

from distq.envs.observations import Observation, decode
from distq.envs.spaces import Spaces


class Batch:
    """n-step transitions. They are held in two blocks, so that they reach a GPU in two copies."""

    def __init__(self, frames: Tensor, numbers: Tensor, spaces: Spaces) -> None:
        """`frames` is (2, batch, stack, byte), and `numbers` has rows (batch,): the action's, and three more."""
        self.frames, self.numbers, self.spaces = frames, numbers, spaces

    @cached_property
    def observation(self) -> Observation:
        return decode(self.spaces, self.frames[0])

    @cached_property
    def next_observation(self) -> Observation:
        return decode(self.spaces, self.frames[1])

    @cached_property
    def action(self) -> Tensor:
        """Indices (batch,), or continuous actions (batch, dimension) from −1 to 1."""
        return self.numbers[:-3].T if self.spaces.is_continuous else self.numbers[0].long()

    @cached_property
    def reward(self) -> Tensor:
        """The discounted sum over up to n steps."""
        return self.numbers[-3]

    @cached_property
    def discount(self) -> Tensor:
        """What multiplies the value of `next_observation`: 0 after a terminal."""
        return self.numbers[-2]

    @cached_property
    def weight(self) -> Tensor:
        """The importance weight."""
        return self.numbers[-1]
