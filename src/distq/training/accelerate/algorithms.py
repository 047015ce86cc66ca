"""Algorithms that act and update in step, from one captured program."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from torch import Tensor

from distq.algorithms.base import Algorithm, Update
from distq.envs.observations import decode
from distq.exploration.base import Decision
from distq.replay.batch import Sample
from distq.training.accelerate import onednn
from distq.training.accelerate.capture import Captured, Member
from distq.training.accelerate.rows import Rows
from distq.training.accelerate.tape import tensors_in


def fast_matmuls() -> AbstractContextManager[None]:
    """Choose the kernels for an update. Plain calls get them too, so that capturing changes no result."""
    return onednn.Products() if onednn.is_faster() else nullcontext()


class CapturedAlgorithms:
    """They may differ only in what their tensors hold: weights, grids, learning rates and random numbers."""

    def __init__(self, algorithms: Sequence[Algorithm], info: Callable[[str], None]) -> None:
        def give_up(what: str, cause: str) -> None:
            info(f"{what} could not be captured, since {cause}. It goes on as plain PyTorch, which is slower.")

        for tensor in (tensor for algorithm in algorithms for tensor in _updated_state(algorithm)):
            tensor.data = tensor.data.clone()  # out of the rows of any earlier pack
        rows = Rows(len(algorithms))
        acting, updating = [], []
        for algorithm in algorithms:
            acting.append(Member(partial(_act, algorithm), partial(_acting_state, algorithm), algorithm.acting_noise))
            updating.append(Member(partial(_update, algorithm), partial(_updated_state, algorithm), algorithm.noise))
        self._act: Captured[Decision] = Captured(acting, rows, partial(give_up, "Acting"))
        self._update: Captured[Update] = Captured(updating, rows, partial(give_up, "The update"), fast_matmuls)

    def act(self, inputs: Sequence[Sequence[Tensor]]) -> list[Decision]:
        """Return each algorithm's decision. Its inputs are its current frames, and any thresholds."""
        return self._act(inputs)

    def update(self, samples: Sequence[Sample]) -> list[Update]:
        return self._update([[tensor for tensor in sample if tensor is not None] for sample in samples])


def _act(algorithm: Algorithm, frames: Tensor, threshold: Tensor | None = None) -> Decision:
    return algorithm.act(decode(algorithm.parts.spaces, frames), threshold)


def _update(algorithm: Algorithm, *tensors: Tensor) -> Update:
    return algorithm.update(Sample(*tensors).batch(algorithm.parts.spaces))


def _acting_state(algorithm: Algorithm) -> list[Tensor]:
    return [*algorithm.acting.parameters(), *algorithm.acting.buffers()]


def _updated_state(algorithm: Algorithm) -> list[Tensor]:
    optimizer = algorithm.optimizer
    others = [list(optimizer.state.values()), [group["lr"] for group in optimizer.param_groups], algorithm.metrics.sums]
    return [*algorithm.parameters(), *algorithm.buffers(), *tensors_in(others)]
