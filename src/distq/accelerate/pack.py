"""Algorithms that act and update in step, from one captured program. A lone run is a pack of one."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from torch import Tensor

from distq.accelerate import onednn
from distq.accelerate.capture import Captured, Member
from distq.accelerate.rows import Rows
from distq.accelerate.tape import tensors_in
from distq.algorithms.base import Algorithm, Update
from distq.envs.observations import decode
from distq.envs.spaces import Spaces
from distq.exploration.base import Decision
from distq.replay.batch import Batch


def fast_products() -> AbstractContextManager[None]:
    """The kernels for an update. Plain calls get them too, so that a result does not depend on being captured."""
    return onednn.Products() if onednn.is_faster() else nullcontext()


class Pack:
    """The members may differ only in what their tensors hold: weights, grids, learning rates and random numbers."""

    def __init__(self, algorithms: Sequence[Algorithm], spaces: Spaces, say: Callable[[str], None]) -> None:
        def give_up(what: str, cause: str) -> None:
            say(f"{what} could not be captured, since {cause}. It goes on as plain PyTorch, which is slower.")

        def act(algorithm: Algorithm, frames: Tensor) -> Decision:
            return algorithm.act(decode(spaces, frames))

        def update(algorithm: Algorithm, frames: Tensor, numbers: Tensor) -> Update:
            return algorithm.update(Batch(frames, numbers, spaces))

        for tensor in (tensor for algorithm in algorithms for tensor in _updated(algorithm)):
            tensor.data = tensor.data.clone()  # out of the rows of any earlier pack
        rows = Rows(len(algorithms))
        acting = [Member(partial(act, each), partial(_acting, each), each.acting_noise) for each in algorithms]
        updating = [Member(partial(update, each), partial(_updated, each), each.noise) for each in algorithms]
        self._act: Captured[Decision] = Captured(acting, rows, partial(give_up, "Acting"))
        self._update: Captured[Update] = Captured(updating, rows, partial(give_up, "The update"), fast_products)

    def act(self, frames: Sequence[Tensor]) -> list[Decision]:
        return self._act([(own,) for own in frames])

    def update(self, batches: Sequence[Batch]) -> list[Update]:
        return self._update([(batch.frames, batch.numbers) for batch in batches])


def _acting(algorithm: Algorithm) -> list[Tensor]:
    return [*algorithm.acting.parameters(), *algorithm.acting.buffers()]


def _updated(algorithm: Algorithm) -> list[Tensor]:
    optimizer = algorithm.optimizer
    others = [list(optimizer.state.values()), [group["lr"] for group in optimizer.param_groups], algorithm.metrics.sums]
    return [*algorithm.parameters(), *algorithm.buffers(), *tensors_in(others)]
