"""Running a function of fixed-shape tensors again without Python: a CUDA graph on a GPU, a tape on the CPU."""

import gc
from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from distq.maths.randomness import Noise
from distq.training.tape import Tape

Result = TypeVar("Result")
WARM_UP = 3  # ordinary calls, in which libraries pick their kernels and lazy state is made


def capture(function: Callable[..., Result], noise: Noise) -> Callable[..., Result]:
    """`function` must take its random numbers from `noise`. Its result is overwritten by the next call."""
    return (_Graphed if torch.device(noise.device).type == "cuda" else _Taped)(function, noise)


class _Taped(Generic[Result]):
    def __init__(self, function: Callable[..., Result], noise: Noise) -> None:
        self.function, self.calls, self.tape = function, 0, Tape()

    def __call__(self, *inputs: Tensor) -> Result:
        self.calls += 1
        if self.calls <= WARM_UP or not self.tape.faithful:
            return self.function(*inputs)
        if self.calls == WARM_UP + 1:
            self.inputs = [tensor.clone() for tensor in inputs]
            self.result: Result = self.tape.record(lambda: self.function(*self.inputs))
        else:
            _fill(self.inputs, inputs)
            self.tape.replay()
        return self.result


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
            gc.collect()  # an earlier pack's graph, freed in the middle of a capture, would spoil it
            for generator in self.noise.generators:
                self.graph.register_generator_state(generator)
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.result = self.function(*self.inputs)
        _fill(self.inputs, inputs)
        self.graph.replay()
        return self.result


def _fill(fixed: list[Tensor], given: tuple[Tensor, ...]) -> None:
    for place, tensor in zip(fixed, given, strict=True):
        place.copy_(tensor)
