"""Float32 matmuls in oneDNN. PyTorch gives them to MKL, which leaves an AMD processor's AVX-512 unused.

Setting `fp32_precision='bf16'` sends matmuls to oneDNN. Without AMX it still computes in float32.
"""

from functools import cache
from typing import Any

import torch


class Products:
    """A context in which the CPU's matmuls go through oneDNN, or with `on` false do not."""

    matmul: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]

    def __init__(self, on: bool = True) -> None:
        self.precision = "bf16" if on else "ieee"

    def __enter__(self) -> None:
        self.before, self.matmul.fp32_precision = self.matmul.fp32_precision, self.precision

    def __exit__(self, *error: object) -> None:
        self.matmul.fp32_precision = self.before


def is_on() -> bool:
    return Products.matmul.fp32_precision == "bf16"


@cache
def is_faster() -> bool:
    """Return whether oneDNN is faster on this processor, and still computes in full float32."""
    has = torch.cpu.get_capabilities()
    if not has.get("avx512_bf16") or has.get("amx_bf16") or not torch.backends.mkldnn.is_available():
        return False
    fine = torch.full((256, 256), 1 + 2**-20)
    with Products():
        return (fine @ torch.eye(256)).equal(fine)
