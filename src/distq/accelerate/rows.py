"""Memory in which the members of a pack lie side by side, so that one kernel can serve them all."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from distq.accelerate.tape import NotCapturable, address

LINE = 64  # bytes. BLAS rounds by alignment, so each member starts on a cache line, as a tensor of its own does


class Rows:
    """Gives blocks of the first member's memory a row for each member. All other memory is common to the pack."""

    def __init__(self, members: int) -> None:
        self.members = members
        self.blocks: dict[int, Tensor] = {}  # (member, byte), by the address of the first member's memory
        self.kept: list[torch.UntypedStorage] = []  # so that no address is used twice

    def gather(self, tensors: Sequence[Tensor]) -> None:
        """Move each member's own copy of a tensor, such as a weight, into its row."""
        first = tensors[0]
        if len({(tensor.shape, tensor.stride(), tensor.dtype) for tensor in tensors}) > 1:
            raise NotCapturable("the members' tensors differ in shape")
        self.add(first)
        if self.members > 1:
            for tensor, row in zip(tensors, self.of(first), strict=True):
                tensor.data = row.copy_(tensor.data)

    def add(self, tensor: Tensor) -> None:
        """Give every member a copy of the memory that `tensor` views."""
        if self.members == 1 or not tensor.numel() or address(tensor) in self.blocks:
            return
        memory = tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
        block = memory.new_zeros(self.members, len(memory) + -len(memory) % LINE)
        block[:, : len(memory)] = memory
        self.blocks[address(tensor)] = self.blocks[address(block)] = block
        self.kept.append(tensor.untyped_storage())

    def of(self, tensor: Tensor) -> Tensor:
        """The first member's view as (member, ...)."""
        if (block := self.blocks.get(address(tensor))) is None:
            return tensor.expand(self.members, *tensor.shape)
        rows = block.view(tensor.dtype)
        return rows.as_strided(
            (self.members, *tensor.shape), (rows.shape[1], *tensor.stride()), tensor.storage_offset()
        )

    def member(self, index: int) -> Callable[[Tensor], Tensor]:
        """A function from the first member's views to this one's."""
        return lambda tensor: self.of(tensor.detach())[index]
