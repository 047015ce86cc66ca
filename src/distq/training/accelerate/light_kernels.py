"""Kernels that start sooner than those of the plain call, and give the same bits.

On small tensors, much of a kernel's time goes on getting to it: about 15 us for oneDNN, 3 for PyTorch, 1 for NumPy.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from distq.maths.losses import compiled_kernel
from distq.training.accelerate import onednn
from distq.training.accelerate.products import PRODUCTS, gives_same_bits
from distq.training.accelerate.tape import Call, tensors_in

Kernels = list[Callable[[], Any]]

UFUNCS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative, "abs": np.abs}
BITS = {torch.bfloat16: torch.uint16, torch.float32: torch.uint32, torch.int64: torch.int64}
PLAIN_WINDOW = ([2, 2], [2, 2], [0, 0], [1, 1])
LARGEST_RESULT = 10_000  # elements, beyond which PyTorch's loops make up for its start
LARGEST_MATMUL = 2_000_000  # multiplications, likewise for oneDNN


def in_numpy(call: Call) -> Kernels:
    """Return the NumPy kernels that replace `call`, if there are any."""
    name, tensors = call.name.removesuffix("_"), tensors_in([call.outputs, call.args])
    if call.kwargs or not all(tensor.is_cpu for tensor in tensors):
        return []
    if name.startswith("max_pool2d_with_indices") and tensors[0].is_floating_point():
        return _compiled_pooling(call)
    if not all(tensor.dtype == torch.float32 for tensor in tensors):
        return []
    args: list[Any] = [arg.numpy() if isinstance(arg, Tensor) else arg for arg in call.args]
    result = tensors[0].numpy()
    if call.name in PRODUCTS:
        return _numpy_matmul(result, *args) if _is_small(call) and gives_same_bits(call, _by_numpy) else []
    if name == "quantile_terms":
        quantiles, targets, levels, kappa = args
        return [compiled_kernel(quantiles, targets, levels, kappa, result, tensors[1].numpy())]
    if result.size > LARGEST_RESULT:
        return []
    # IEEE 754 leaves each of these one answer.
    if name in UFUNCS and len(args) == UFUNCS[name].nin:
        return [partial(UFUNCS[name], *(np.asarray(arg, np.float32) for arg in args), result)]
    if name == "relu":
        return [partial(np.maximum, args[0], np.zeros_like(result), out=result)]
    return []


def needs_onednn(call: Call) -> bool:
    """Return whether the call is a oneDNN matmul that MKL cannot take over."""
    return onednn.is_on() and call.name in PRODUCTS and not (_is_small(call) and gives_same_bits(call, _by_mkl))


def _compiled_pooling(call: Call) -> Kernels:
    """Return a kernel for plain 2 × 2 pooling of channels-last images, or for its gradient."""
    is_gradient = call.name.endswith("backward")
    window = call.args[1 + is_gradient :][:4]  # its size and stride, and any padding and dilation
    tensors = tensors_in([call.args[0], call.args[-1] if is_gradient else None, call.outputs])
    if len(window) < 2 or window != PLAIN_WINDOW[: len(window)] or not all(map(_is_poolable, tensors)):
        return []
    from distq.training.accelerate.pooling import pool, unpool  # Numba takes a second

    arrays = [tensor.movedim(1, -1).view(BITS[tensor.dtype]).numpy() for tensor in tensors]
    return [partial(unpool if is_gradient else pool, *arrays)]


def _is_poolable(tensor: Tensor) -> bool:
    return tensor.dtype in BITS and tensor.dim() == 4 and tensor.is_contiguous(memory_format=torch.channels_last)


def _numpy_matmul(result: np.ndarray, *args: np.ndarray) -> Kernels:
    *bias, left, right = args
    return [partial(np.matmul, left, right, result), *(partial(np.add, result, term, result) for term in bias)]


def _by_numpy(func: Any, result: Tensor, *args: Tensor) -> None:
    for kernel in _numpy_matmul(result.numpy(), *(arg.numpy() for arg in args)):
        kernel()


def _by_mkl(func: Any, result: Tensor, *args: Tensor) -> None:
    with onednn.Products(on=False):
        func.overloadpacket.out(*args, out=result)


def _is_small(call: Call) -> bool:
    return call.args[-2].numel() * call.args[-1].shape[-1] <= LARGEST_MATMUL
