"""From recorded calls to something that runs them again: a loop over kernels on the CPU, a CUDA graph on a GPU."""

import gc
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from distq.training.accelerate import onednn
from distq.training.accelerate.light_kernels import in_numpy, needs_onednn
from distq.training.accelerate.tape import Call

COPIES = (torch.ops.aten._to_copy.default, torch.ops.aten.clone.default)
# `torch.NAME` takes the operator's own arguments, and reads them sooner than the operator does.
BOUND = {
    *("mm", "addmm", "bmm", "baddbmm", "mul", "clamp", "gt", "sum", "mean", "argmax", "gather", "scatter_add", "stack"),
    *("_softmax", "_log_softmax", "_log_softmax_backward_data"),
}


def program(calls: Sequence[Call], device: torch.device, generators: Sequence[torch.Generator]) -> Callable[[], None]:
    light = [(call, in_numpy(call)) for call in calls]
    kernels = [run_kernel for call, replacements in light for run_kernel in replacements or [kernel(call)]]
    with_onednn = any(needs_onednn(call) for call, replacements in light if not replacements)
    matmuls = onednn.Products if with_onednn else nullcontext

    def run() -> None:
        with torch.inference_mode(), np.errstate(all="ignore"), matmuls():
            for run_kernel in kernels:
                run_kernel()

    return cuda_graph(run, device, generators) if device.type == "cuda" else run


def cuda_graph(
    run: Callable[[], None], device: torch.device, generators: Sequence[torch.Generator]
) -> Callable[[], None]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
    torch.cuda.synchronize(device)
    with torch.cuda.stream(stream):
        run()  # libraries pick their kernels and make their workspaces
    torch.cuda.synchronize(device)
    gc.collect()  # an earlier graph, freed in the middle of a capture, would spoil it
    for generator in generators:
        graph.register_generator_state(generator)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        run()

    def replay(kept_alive: Any = run) -> None:
        graph.replay()

    return replay


def kernel(call: Call) -> Callable[[], Any]:
    """Return a function that repeats the call, and writes its results where the recorded one did."""
    func, args, kwargs, outputs = call
    if not outputs:
        return partial(func.op, *args, **kwargs)
    if func in COPIES:
        return partial(Tensor.copy_, outputs[0], args[0])  # type: ignore[arg-type]
    inputs = [(argument.name, argument.type) for argument in func._schema.arguments]
    for twin in (getattr(func.overloadpacket, name) for name in func.overloadpacket.overloads()):
        places = [argument.name for argument in twin._schema.arguments if argument.is_out]
        rest = [(argument.name, argument.type) for argument in twin._schema.arguments if not argument.is_out]
        fits = len(places) == len(outputs) and rest == inputs and all(output is not None for output in outputs)
        if fits and torch.Tag.generated not in twin.tags:
            if call.name in BOUND:
                return partial(getattr(torch, call.name), *args, **kwargs, out=outputs[0])
            return partial(twin.op, *args, **kwargs, **dict(zip(places, outputs, strict=True)))

    def compute_and_copy() -> None:
        fresh = func.op(*args, **kwargs)
        for output, value in zip(outputs, [fresh] if isinstance(fresh, Tensor) else fresh, strict=True):
            if output is not None:
                output.copy_(value)

    return compute_and_copy
