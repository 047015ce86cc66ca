"""Batched float32 products in oneDNN. PyTorch gives them to MKL, which leaves an AMD processor's AVX-512 unused.

PyTorch turns to oneDNN only when it is allowed to round to bfloat16. oneDNN takes that leave only on AMX units, so
without them the arithmetic stays float32.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor


@cache
def is_faster() -> bool:
    """Whether this is a processor that gains. Should a later oneDNN round on it, the answer is no."""
    has = torch.cpu.get_capabilities()
    if not has.get("avx512_bf16") or has.get("amx_bf16") or not torch.backends.mkldnn.is_available():
        return False
    fine = torch.full((1, 256, 256), 1 + 2**-20)
    return _multiply(fine, torch.eye(256)[None]).equal(fine)


class Product(torch.autograd.Function):
    """(member, batch, in) @ (member, in, out)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.ops.distq.product(x, weight)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, Tensor]:
        (x, weight), product = ctx.saved_tensors, torch.ops.distq.product
        return product(slope, weight.mT) if ctx.needs_input_grad[0] else None, product(x.mT, slope)


def _multiply(left: Tensor, right: Tensor, *, out: Tensor | None = None) -> Tensor:
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        return torch.bmm(left, right, out=out)
    finally:
        matmul.fp32_precision = before


# As an operator, it is recorded together with its setting.
torch.library.define("distq::product", "(Tensor left, Tensor right) -> Tensor")
torch.library.define("distq::product.out", "(Tensor left, Tensor right, *, Tensor(a!) out) -> Tensor(a!)")
torch.library.impl("distq::product", "cpu", _multiply)
torch.library.impl("distq::product.out", "cpu", _multiply)
torch.library.register_fake("distq::product", torch.bmm)
