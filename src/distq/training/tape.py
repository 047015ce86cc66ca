"""What a CUDA graph is to a GPU, for the CPU: the kernels of one call, to run again on the same memory.

A small network's update spends most of its time on Python, autograd, views and allocation. A tape keeps
only the kernels, so it gives the same bits in about half the time.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

FILLS = {"arange", "full", "new_full", "new_zeros", "ones_like", "scalar_tensor", "zeros", "zeros_like"}
ESCAPES = {"numpy", "tolist", "__array__"}
HOST_BOUND = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Tape(TorchDispatchMode):
    """A call whose numbers pass through Python or NumPy is not `faithful`: a replay would miss that part."""

    def __init__(self) -> None:
        super().__init__()
        self.faithful = True
        self.kernels: list[Callable[[], Any]] = []
        self.fills: dict[int, Callable[[], Any]] = {}  # by address: they run again only if something alters them

    def record(self, call: Callable[[], Any]) -> Any:
        with _Watch(self), self:
            return call()

    @torch.inference_mode()
    def replay(self) -> None:
        for kernel in self.kernels:
            kernel()

    def __torch_dispatch__(self, func: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if name == "lift_fresh" or HOST_BOUND & set(func.tags):
            self.faithful = False
        if func.is_view or name == "_unsafe_view" or func.namespace == "profiler":
            return result
        args, kwargs, outputs = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, tree_leaves(result)))
        if func._schema.is_mutable:
            altered = [_address(leaf) for leaf in tree_leaves((args[0], kwargs)) if isinstance(leaf, Tensor)]
            self.kernels += [self.fills.pop(address) for address in altered if address in self.fills]
            self.kernels.append(partial(func.op, *args, **kwargs))
        elif name in FILLS:
            self.fills[_address(outputs[0])] = partial(outputs[0].copy_, outputs[0].clone())
        else:
            self.kernels.append(_into(outputs, func, args, kwargs))
        return result


class _Watch(TorchFunctionMode):
    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self.tape = tape

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", None) in ESCAPES:
            self.tape.faithful = False
        return func(*args, **(kwargs or {}))


def _into(outputs: list[Tensor | None], func: OpOverload, args: Any, kwargs: dict[str, Any]) -> Callable[[], Any]:
    """A call of `func` that leaves its results in `outputs`."""
    if func is torch.ops.aten._to_copy.default or func is torch.ops.aten.clone.default:
        return partial(outputs[0].copy_, args[0])  # type: ignore[union-attr]
    inputs = [(argument.name, argument.type) for argument in func._schema.arguments]
    for twin in (getattr(func.overloadpacket, name) for name in func.overloadpacket.overloads()):
        places = [argument.name for argument in twin._schema.arguments if argument.is_out]
        rest = [(argument.name, argument.type) for argument in twin._schema.arguments if not argument.is_out]
        if len(places) == len(outputs) and rest == inputs and torch.Tag.generated not in twin.tags:
            return partial(twin.op, *args, **kwargs, **dict(zip(places, outputs, strict=True)))

    def compute_and_copy() -> None:
        fresh = func.op(*args, **kwargs)
        for output, value in zip(outputs, [fresh] if isinstance(fresh, Tensor) else fresh, strict=True):
            if output is not None:
                output.copy_(value)

    return compute_and_copy


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
