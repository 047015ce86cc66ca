"""Turning one member's recorded calls into a whole pack's.

A call becomes one batched kernel only where that gives each member the bits that it has alone. Any other runs once
for each member, with the very kernel that a lone run uses.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from distq.training.accelerate.products import gives_same_bits
from distq.training.accelerate.rows import Rows
from distq.training.accelerate.tape import Call, tensors_in

aten = torch.ops.aten

# IEEE 754 leaves these one answer, so it does not matter which elements a vector instruction handles.
EXACT = {
    *("add", "sub", "rsub", "mul", "div", "neg", "abs", "sign", "sgn", "sqrt", "reciprocal", "round", "floor"),
    *("clamp", "clamp_min", "clamp_max", "minimum", "maximum", "relu", "threshold_backward", "where"),
    *("lt", "le", "gt", "ge", "eq", "ne", "copy", "clone", "_to_copy"),
}
# These treat each line along their `dim` by itself.
ALONG = {
    *("sum", "mean", "amax", "argmax", "cumsum", "sort", "gather", "scatter", "scatter_add", "cat", "stack"),
    *("_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data"),
}
BATCHED_MATMULS = {aten.mm.default: aten.bmm.default, aten.addmm.default: aten.baddbmm.default}


def for_pack(call: Call, rows: Rows, generators: Sequence[torch.Generator]) -> list[Call]:
    if call.func is aten._foreach_add_.Scalar and call.args[0][0].is_cpu:  # Adam's counts of its steps
        return [Call(aten.add_.Tensor, (rows.of(count), *call.args[1:]), {}, []) for count in call.args[0]]
    if rows.members > 1 and (batched := _batched(call, rows)):
        return [batched]
    calls = [call.map(rows.member(member)) for member in range(rows.members)]
    if call.kwargs.get("generator") is None:
        return calls
    return [
        lone._replace(kwargs=lone.kwargs | {"generator": generator})
        for lone, generator in zip(calls, generators, strict=True)
    ]


def _batched(call: Call, rows: Rows) -> Call | None:
    name, result = call.name.removesuffix("_"), tensors_in([call.outputs, call.args])[0]
    declared = [argument.name for argument in call.func._schema.arguments]
    arguments = dict(zip(declared, call.args, strict=False)) | call.kwargs

    def broadcast(tensor: Tensor) -> Tensor:
        return rows.of(tensor[(None,) * (result.dim() - tensor.dim())])

    if name in EXACT or name == "quantile_terms":
        # With an `alpha` the multiplication may or may not be fused, and a tensor without axes does not promote types.
        scalars = [tensor for tensor in tensors_in(call.args) if not tensor.dim() and result.dim()]
        plain = arguments.get("alpha", 1) == 1 and all(scalar.dtype == result.dtype for scalar in scalars)
        return call.map(broadcast) if plain else None
    if "softmax" in name and not rows.of(result).is_contiguous():
        return None
    if name in ALONG and "dim" in declared:
        dim = arguments.get("dim", call.func._schema.arguments[declared.index("dim")].default_value)
        if dim is None or dim == []:
            return None
        shifted = [axis + (axis >= 0) for axis in dim] if isinstance(dim, list) else dim + (dim >= 0)
        values = list((arguments | {"dim": shifted}).items())
        args, kwargs = tuple(value for _, value in values[: len(call.args)]), dict(values[len(call.args) :])
        return call._replace(args=args, kwargs=kwargs).map(rows.of)
    if call.func in BATCHED_MATMULS:
        batched = call.map(broadcast)._replace(func=BATCHED_MATMULS[call.func])
        return batched if not result.is_cpu or gives_same_bits(batched, _one_by_one) else None  # a GPU is never exact
    return None


def _one_by_one(func: Any, result: Tensor, *args: Tensor) -> None:
    for place, *operands in zip(result, *args, strict=True):
        matmul: Any = torch.addmm if len(operands) == 3 else torch.mm
        matmul(*operands, out=place)
