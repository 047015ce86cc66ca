"""Whether two ways to multiply matrices give the same bits.

The order in which a library adds depends on the shapes and on the layout in memory, and not on the numbers. So random
matrices in that layout give the answer for all others.
"""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

import torch
from torch import Tensor

from distq.training.accelerate import onednn
from distq.training.accelerate.rows import LINE
from distq.training.accelerate.tape import Call, tensors_in

PRODUCTS = ("mm", "addmm", "bmm", "baddbmm")
COMPARED = 1000  # numbers, at the least

Way = Callable[..., None]  # from the operator, the result's place and the operator's arguments


def gives_same_bits(call: Call, way: Way) -> bool:
    """Return whether `way` gives the same bits as the recorded matmul, under the current kernels."""
    tensors = tensors_in([call.outputs, call.args])
    if call.kwargs or tensors[0].dtype != torch.float32:
        return False
    layouts = tuple((tensor.shape, tensor.stride(), tensor.storage_offset() % (LINE // 4)) for tensor in tensors)
    return _compare(call.func, layouts, way, onednn.is_on())


@cache
def _compare(func: Any, layouts: tuple[Any, ...], way: Way, onednn_is_on: bool) -> bool:
    generator = torch.Generator().manual_seed(0)
    for _ in range(1 + COMPARED // prod(layouts[0][0])):
        result, *args = (_random(generator, *layout) for layout in layouts)
        func.overloadpacket.out(*args, out=result)
        expected = result.clone()
        way(func, result.zero_(), *args)
        if not result.equal(expected):
            return False
    return True


def _random(generator: torch.Generator, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> Tensor:
    size = offset + 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    return torch.randn(size, generator=generator).as_strided(shape, strides, offset)
