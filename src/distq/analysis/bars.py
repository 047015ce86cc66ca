"""A live bar on a terminal, and occasional plain lines anywhere else."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

PLAIN_EVERY = 30  # seconds


class Bar:
    def __init__(self) -> None:
        self.console = Console(
            force_terminal=sys.stdout.isatty(), markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        columns = BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        self.progress = Progress(*columns, console=self.console, transient=True, auto_refresh=False)
        self.task = self.progress.add_task("starting", total=1)
        self.printed_at = time.monotonic()

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self.progress.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self.console.is_terminal:
            self.progress.stop()

    def show(self, share: float, text: str, seconds_left: float | None) -> None:
        if seconds_left is not None:
            text += f" | {timedelta(seconds=round(seconds_left))} left"
        if self.console.is_terminal:
            self.progress.update(self.task, completed=share, description=text, refresh=True)
        elif time.monotonic() - self.printed_at >= PLAIN_EVERY:
            self.printed_at = time.monotonic()
            self.info(text)

    def info(self, text: str) -> None:
        self.console.print(text)


class EvaluationProgress:
    """Shows an evaluation's progress on a bar. Call it at each step."""

    def __init__(self, bar: Bar, episodes: int | str) -> None:
        self.bar, self.shown_at = bar, time.monotonic()
        self.total = episodes if isinstance(episodes, int) else None

    def __call__(self, finished: int, steps: int) -> None:
        if (now := time.monotonic()) - self.shown_at >= 0.25:
            self.shown_at = now
            count = f"{finished} of {self.total}" if self.total else finished
            text = f"evaluating: {count} episodes done, the others at step {steps:,}"
            self.bar.show(finished / self.total if self.total else 0, text, None)
