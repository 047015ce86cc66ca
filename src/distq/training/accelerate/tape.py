"""The kernels of one call, recorded so that they can run again on the same memory.

A small network's update spends most of its time on Python, autograd, views and allocation. A tape keeps only the
kernels, so it gives the same bits in a third of the time.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

FILLS = {"arange", "full", "full_like", "new_full", "new_zeros", "ones_like", "scalar_tensor", "zeros", "zeros_like"}
ESCAPES = {"numpy", "tolist", "__array__"}
HOST_BOUND = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class NotCapturable(Exception):
    """A replay would not do what the call does. The message says why."""


class Call(NamedTuple):
    func: OpOverload
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: list[Tensor | None]  # empty if it works in place

    @property
    def name(self) -> str:
        return self.func.overloadpacket.__name__

    def map(self, change: Callable[[Tensor], Tensor]) -> "Call":
        return Call(self.func, *tree_map_only(Tensor, change, (self.args, self.kwargs, self.outputs)))


class Tape(TorchDispatchMode):
    def __init__(self, state: Iterable[Tensor]) -> None:
        """`state` has the tensors that exist already and that the call may change."""
        super().__init__()
        self.calls: list[Call] = []
        self.writable = {address(tensor) for tensor in state}
        self.made: list[Tensor] = []  # kept, so that no address is used twice
        self.fills: dict[int, Call] = {}  # by address: they run again only if something alters them

    def record(self, function: Callable[[], Any]) -> Any:
        with _NoEscape(), self:
            return function()

    def __torch_dispatch__(self, func: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(func, args, kwargs or {}, [])
        if call.name == "lift_fresh" or HOST_BOUND & set(func.tags):
            raise NotCapturable("it passes values between tensors and Python")
        if torch.Tag.nondeterministic_seeded in func.tags and call.kwargs.get("generator") is None:
            raise NotCapturable("it draws from the global generator, as dropout does, and not from `noise`")
        result = func(*args, **call.kwargs)
        if func.namespace == "profiler" or torch.Tag.inplace_view in func.tags:
            return result
        given = {address(tensor) for tensor in tensors_in((args, call.kwargs))}
        fresh = [tensor.detach() for tensor in tensors_in(result) if address(tensor) not in given]
        self.made += fresh
        self.writable |= {address(tensor) for tensor in fresh}
        call = call._replace(outputs=tree_leaves(result) if fresh else []).map(Tensor.detach)
        for tensor in _written(call):
            if address(tensor) not in self.writable:
                raise NotCapturable("it changes a tensor that is neither a parameter nor a buffer")
            if fill := self.fills.pop(address(tensor), None):
                self.calls.append(fill)
        if call.name in FILLS:
            self.fills[address(fresh[0])] = Call(torch.ops.aten.copy_.default, (fresh[0], fresh[0].clone()), {}, [])
        elif func._schema.is_mutable or (fresh and "empty" not in call.name):  # views need no kernel
            self.calls.append(call)
        return result


class _NoEscape(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", None) in ESCAPES:
            raise NotCapturable("it passes values between tensors and Python or NumPy")
        return func(*args, **(kwargs or {}))


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def address(tensor: Tensor) -> int:
    """Return the address of the tensor's storage, which all its views share."""
    return tensor.untyped_storage().data_ptr()


def _written(call: Call) -> list[Tensor]:
    declared = call.func._schema.arguments
    values = dict(zip((argument.name for argument in declared), call.args, strict=False)) | call.kwargs
    return tensors_in([values.get(arg.name) for arg in declared if arg.alias_info and arg.alias_info.is_write])
