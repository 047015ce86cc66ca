"""Metrics between a run's rows and Lightning's callbacks and loggers."""

from collections.abc import Callable, Mapping
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger

from distq.storage.folder import Row


class MetricExchange(Logger):
    """It is also the Trainer's logger where the user has chosen none, so that what a callback logs is not lost."""

    name, version = "distq", ""

    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__()
        self.say = say
        self.ours: set[str] = {"step", "epoch"}
        self.received: Row = {}
        self.waiting: Row = {}

    def logged_by_callbacks(self, trainer: Trainer) -> Row:
        latest: dict[str, Any] = {**self.received, **trainer.callback_metrics}
        return {key: float(value) for key, value in latest.items() if key not in self.ours}

    def offer(self, trainer: Trainer, row: Row, step: int) -> None:
        """The loggers get it now, on the axis of environment steps. `self.log` would give them Lightning's own."""
        metrics = {key: value for key, value in row.items() if key != "step"}
        self.ours |= metrics.keys()
        self.waiting |= metrics
        for logger in list(trainer.loggers) if metrics else []:
            try:
                logger.log_metrics(metrics, step)
            except Exception as error:  # only its kind is shown: its text could hold a key
                trainer.loggers.remove(logger)
                self.say(f"The logger failed ({type(error).__name__}). The run goes on, and its folder has everything.")

    def take(self) -> Row:
        """What `self.log` has yet to give to the callbacks."""
        waiting, self.waiting = self.waiting, {}
        return waiting

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.received |= metrics

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The run's folder has its config."""
