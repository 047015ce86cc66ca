"""Replaying a function of tensors as one CUDA graph."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from distq.maths.randomness import Noise

Result = TypeVar("Result")
WARM_UP = 3  # ordinary calls, in which cuDNN picks its kernels and lazy state is made


def capture(function: Callable[..., Result], noise: Noise) -> Callable[..., Result]:
    """`function` itself on the CPU. On a GPU, its result is overwritten by the next call."""
    return _Graphed(function, noise) if torch.device(noise.device).type == "cuda" else function


class _Graphed(Generic[Result]):
    def __init__(self, function: Callable[..., Result], noise: Noise) -> None:
        self.function, self.noise, self.calls = function, noise, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(noise.device)

    def __call__(self, *inputs: Tensor) -> Result:
        self.calls += 1
        if self.calls <= WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                result = self.function(*inputs)
            torch.cuda.synchronize()
            return result
        if self.calls == WARM_UP + 1:
            self.inputs = [tensor.clone() for tensor in inputs]
            for generator in self.noise.generators:
                self.graph.register_generator_state(generator)
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.result = self.function(*self.inputs)
        for fixed, tensor in zip(self.inputs, inputs, strict=True):
            fixed.copy_(tensor)
        self.graph.replay()
        return self.result
