"""How training reports its progress, and learns that it should stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from distq.envs.vector import abandon_wait
from distq.errors import Interrupted
from distq.storage.folder import Row


class Progress:
    """The base class of the progress bar and of a sweep's heartbeat. It shows nothing."""

    def __init__(self) -> None:
        self.stopping = 0  # the number of the signal that asked for a stop
        self.step = 0
        self.errors: list[BaseException] = []  # that made runs fail

    def advance(self, step: int) -> None:
        """Note the current step. This is called for each step of the environments, so it must be cheap."""
        self.step = step

    def heartbeat(self) -> None:
        """Report progress during work that takes no steps. Raise `Interrupted` if a stop was asked for."""
        if self.stopping:
            raise Interrupted
        self.advance(self.step)

    def evaluating(self, finished: int, steps: int) -> None:
        """Note that an evaluation has `finished` so many episodes, and that its current ones have taken `steps`."""
        self.heartbeat()

    def on_row(self, row: Row) -> None:
        """Receive a row that a run has added to its metrics."""

    def info(self, text: str) -> None:
        """Show a message to the user."""

    @contextmanager
    def listening(self, *extra_signals: signal.Signals) -> Iterator[None]:
        """Turn SIGINT, SIGTERM, SIGHUP and any extra signals into a request to stop between two steps."""
        signals = {signal.SIGINT, signal.SIGTERM, *extra_signals}
        # Windows has no SIGHUP, and nohup ignores it.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signals.add(signal.SIGHUP)

        def stop(number: int, frame: FrameType | None) -> None:
            is_second_ctrl_c = self.stopping == number == signal.SIGINT
            self.stopping = number
            if is_second_ctrl_c:
                abandon_wait(frame)

        handled = signals if threading.current_thread() is threading.main_thread() else ()  # no other thread gets any
        previous = {number: signal.signal(number, stop) for number in handled}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
