"""The callback that writes the rows of `metrics.csv`, and shares them with Lightning's callbacks and loggers."""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import Logger

from distq.storage.folder import Row
from distq.training.run import Run


class MemoryLogger(Logger):
    """The Trainer's logger where the user has chosen none, so that what a callback logs is not lost."""

    name, version = "distq", ""

    def __init__(self) -> None:
        super().__init__()
        self.latest: Row = {}

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.latest |= metrics

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The run's folder has its config."""


class Metrics(Callback):
    def __init__(self, run: Run) -> None:
        self.run, self.history = run, run.record.history
        self.trainer: Trainer | None = None  # a pack has none
        self.memory = MemoryLogger()
        self.published = {"step", "epoch"}  # the names in Lightning's metrics that no callback has logged

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        self.trainer = trainer
        for row in self.history.rows:  # a resumed run's callbacks see what they would have seen
            self.publish_to_callbacks({name: row[name] for name in row if name not in self.history.callback_metrics})

    def add_row(self, evaluation: Row) -> None:
        if self.trainer is not None:
            latest: dict[str, Any] = {**self.memory.latest, **self.trainer.callback_metrics}
            self.history.callback_metrics |= {name: float(latest[name]) for name in latest.keys() - self.published}
        metrics = self.run.take_metrics() | evaluation
        row = self.history.callback_metrics | metrics | {"step": self.run.data.step}
        self.run.record.add_row(row)
        self.run.progress.on_row(row)
        self.publish_to_callbacks(metrics)
        self.send_to_loggers(metrics)

    def publish_to_callbacks(self, metrics: Row) -> None:
        self.published |= metrics.keys()
        if self.trainer is not None:
            tensors = {name: torch.tensor(float(value)) for name, value in metrics.items() if name != "step"}
            self.trainer.callback_metrics.update(tensors)

    def send_to_loggers(self, metrics: Row) -> None:
        """Log on the axis of environment steps. `self.log` would use Lightning's own."""
        self.published |= metrics.keys()
        loggers = self.trainer.loggers if self.trainer is not None else []
        for logger in list(loggers):
            try:
                logger.log_metrics(metrics, self.run.data.step)
                logger.save()
            except Exception as error:  # only its kind is shown, since its text could hold a key
                loggers.remove(logger)
                cause = f"The logger failed ({type(error).__name__})."
                self.run.progress.info(f"{cause} The run goes on, and its folder has everything.")
