"""Memory in which the members of a pack lie side by side, so that one kernel can serve them all."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from distq.training.accelerate.tape import NotCapturable, Tape, address, tensors_in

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
        if self.members > 1 and tensor.numel() and address(tensor) not in self.blocks:
            memory = tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
            block = self._assign(tensor, memory.new_zeros(self.members, _width(tensor)))
            block[:, : len(memory)] = memory
            self.blocks[address(block)] = block

    def add_temporaries(self, tape: Tape, results: list[Tensor]) -> None:
        """Give rows to all that the tape makes. A block is used again once no call needs it, to stay in the cache."""
        made = {address(tensor): tensor for tensor in tape.made if tensor.numel()}
        passing = made.keys() - {*map(address, results), *tape.fills}
        uses = [sorted(passing.intersection(map(address, tensors_in(call[1:])))) for call in tape.calls]
        last_use = {place: index for index, places in enumerate(uses) for place in places}
        free: dict[int, list[Tensor]] = defaultdict(list)
        for index, places in enumerate(uses):
            for tensor in [made[place] for place in places if place not in self.blocks]:
                spare = free[width := _width(tensor)]
                self._assign(tensor, spare.pop() if spare else tensor.new_zeros(self.members, width, dtype=torch.uint8))
            for block in [self.blocks[place] for place in places if last_use[place] == index]:
                free[block.shape[1]].append(block)
        for tensor in made.values():
            self.add(tensor)

    def of(self, tensor: Tensor) -> Tensor:
        """Return the first member's view as (member, ...)."""
        if (block := self.blocks.get(address(tensor))) is None:
            return tensor.expand(self.members, *tensor.shape)
        rows = block.view(tensor.dtype)
        return rows.as_strided(
            (self.members, *tensor.shape), (rows.shape[1], *tensor.stride()), tensor.storage_offset()
        )

    def member(self, index: int) -> Callable[[Tensor], Tensor]:
        """Return a function from the first member's views to this one's."""
        return lambda tensor: self.of(tensor.detach())[index]

    def _assign(self, tensor: Tensor, block: Tensor) -> Tensor:
        self.blocks[address(tensor)] = block
        self.kept.append(tensor.untyped_storage())
        return block


def _width(tensor: Tensor) -> int:
    size = tensor.untyped_storage().nbytes()
    return size + -size % LINE
