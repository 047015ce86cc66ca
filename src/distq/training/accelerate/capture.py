"""A function of each member of a pack, captured once, checked against plain calls, and then replayed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from distq.maths.randomness import Noise
from distq.training.accelerate import kernels
from distq.training.accelerate.batching import for_pack
from distq.training.accelerate.rows import Rows
from distq.training.accelerate.tape import NotCapturable, Tape, tensors_in

Result = TypeVar("Result")
Inputs = Sequence[Sequence[Tensor]]  # for each member
WARM_UP = 1  # plain calls, in which lazy state such as Adam's moments is made
CHECKS = 2  # plain calls that a replay must then match
GPU_TOLERANCE = 0.01  # of a tensor's change. A GPU adds in no fixed order, and the CPU must match bit for bit


class Member(NamedTuple):
    function: Callable[..., Any]  # of tensors with fixed shapes
    state: Callable[[], list[Tensor]]  # all else that it changes, or that differs between members
    noise: Noise


class Captured(Generic[Result]):
    """Until a replay is trusted, the plain calls are the ones that count. A replay's results last until the next."""

    def __init__(
        self,
        members: Sequence[Member],
        rows: Rows,
        give_up: Callable[[str], None],
        context: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`give_up` is told why, if the plain calls have to go on for good. They run in `context`."""
        self.context = context
        self.members, self.rows, self.give_up = members, rows, give_up
        self.calls, self.failed = 0, False

    def __call__(self, inputs: Inputs) -> list[Result]:
        self.calls += 1
        if self.failed or self.calls <= WARM_UP:
            return self._plain(inputs)
        if self.calls <= WARM_UP + CHECKS:
            return self._checked(inputs)
        return self._replay(inputs)

    def _plain(self, inputs: Inputs) -> list[Result]:
        with self.context():
            return [member.function(*args) for member, args in zip(self.members, inputs, strict=True)]

    def _replay(self, inputs: Inputs) -> list[Result]:
        torch._foreach_copy_(self.inputs, [tensor for args in inputs for tensor in args])
        self.program()
        return self.results

    def _checked(self, inputs: Inputs) -> list[Result]:
        try:
            if self.calls == WARM_UP + 1:
                with self._undone(), self.context():
                    self._capture(inputs)
            with self._undone() as before:
                results = tensors_in(self._replay(inputs))
                replayed = [tensor.clone() for tensor in [*self._state(), *results]]
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # if the fault is the function's own, the plain call raises it again
            self._fail(str(error) if isinstance(error, NotCapturable) else f"{type(error).__name__}: {error}")
            return self._plain(inputs)
        plain = self._plain(inputs)
        expected = [*self._state(), *tensors_in(plain)]
        if len(expected) != len(replayed) or not all(map(_agree, replayed, expected, before + [None] * len(results))):
            self._fail("its replay differs from a plain call")
        return plain

    def _capture(self, inputs: Inputs) -> None:
        first, rows = self.members[0], self.rows
        fixed = [[tensor.clone() for tensor in args] for args in inputs]
        for tensors in zip(
            *([*member.state(), *args] for member, args in zip(self.members, fixed, strict=True)), strict=True
        ):
            rows.gather(tensors)
        tape = Tape([*first.state(), *fixed[0]])
        result = tape.record(lambda: first.function(*fixed[0]))
        rows.add_temporaries(tape, tensors_in(result))
        draws = any(call.kwargs.get("generator") is not None for call in tape.calls)
        generators = [member.noise.generator for member in self.members] if draws else []
        calls = [packed for call in tape.calls for packed in for_pack(call, rows, generators)]
        self.inputs = [tensor for args in fixed for tensor in args]
        self.program = kernels.program(calls, self.inputs[0].device, generators)
        self.results = [tree_map_only(Tensor, rows.member(index), result) for index in range(rows.members)]

    def _state(self) -> list[Tensor]:
        return [tensor.detach() for member in self.members for tensor in member.state()]

    @contextmanager
    def _undone(self) -> Iterator[list[Any]]:
        """Restore the members' state and noise on exit. Yield a copy of that state."""
        state = [tensor for member in self.members for tensor in member.state()]
        before = [tensor.detach().clone() for tensor in state]
        try:
            yield before
        finally:
            for tensor, value in zip(state, before, strict=True):
                tensor.data.copy_(value)
            for member in self.members:
                member.noise.seek(member.noise.position)

    def _fail(self, cause: str) -> None:
        self.failed = True
        self.give_up(cause.splitlines()[0])


def _agree(replayed: Tensor, plain: Tensor, before: Tensor | None) -> bool:
    if replayed.shape != plain.shape:
        return False
    if plain.is_cpu or not plain.is_floating_point():
        return bool(((replayed == plain) | (replayed.isnan() & plain.isnan())).all())
    change = plain if before is None else plain - before
    return not (replayed - plain).norm() > GPU_TOLERANCE * change.norm() + 1e-6 * plain.norm()
