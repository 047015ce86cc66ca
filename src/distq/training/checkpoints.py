"""The callback that writes a run's checkpoints, and gives a resumed Trainer its counters and its callbacks' state.

The files are distq's own. Lightning's would buffer the whole replay in memory, and a pack has no Trainer.
"""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Timer

from distq.storage import checkpoint
from distq.training.run import Run, cpu_copy


class Checkpoints(Callback):
    def __init__(self, run: Run) -> None:
        self.run, self.record = run, run.record
        self.trainer: Trainer | None = None  # a pack has none
        self.saved_at: tuple[int, int] | None = None  # the step and the updates of this launch's last checkpoint

    @property
    def is_current(self) -> bool:
        return self.saved_at == (self.run.data.step, self.run.algorithm.updates)

    def save(self) -> None:
        run, record = self.run, self.record
        run.progress.advance(run.data.step)
        record.update_history()
        last = run.snapshot()
        run.data.save(record.folder, self._state())
        checkpoint.save(record.folder.weights("last"), last)
        if record.history.best is not None:
            checkpoint.save(record.folder.weights("best"), record.history.best)
        record.count_checkpoint_time()
        record.write_result(steps=run.data.step, updates=run.algorithm.updates, weights_sha256=last["sha256"])
        self.saved_at = run.data.step, run.algorithm.updates

    def check_savable(self) -> None:
        checkpoint.serialized(self._state() | self.run.data.saved_state())

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        """Restore the callbacks. That must follow their `setup`, in which `ModelCheckpoint` learns its folder."""
        self.trainer = trainer
        if (saved := self.record.saved) is None:
            return
        evaluations = sum("eval/return" in row for row in self.record.history.rows)
        _restore_counters(trainer, self.run.algorithm.updates, evaluations)
        for callback in self.run.callbacks:
            if saved["lightning"] and callback.state_key in saved["callbacks"]:
                callback.on_load_checkpoint(trainer, module, saved["lightning"])
            # Each launch has a timer's whole time. Otherwise a run that it has stopped could never go on.
            if (state := saved["callbacks"].get(callback.state_key)) and not isinstance(callback, Timer):
                callback.load_state_dict(state)

    def _state(self) -> dict[str, Any]:
        callbacks = self.run.callbacks
        states = {callback.state_key: callback.state_dict() for callback in callbacks}
        lightning: dict[str, Any] = {}
        writers = [callback for callback in callbacks if _writes_to_checkpoints(callback)]
        if self.trainer is not None and writers:
            module = self.trainer.lightning_module
            lightning = {"state_dict": module.state_dict(), "global_step": self.trainer.global_step}
            lightning["epoch"] = self.trainer.current_epoch
            for callback in writers:
                callback.on_save_checkpoint(self.trainer, module, lightning)
        return self.run.state_dict() | {"callbacks": states, "lightning": cpu_copy(lightning)}


def _writes_to_checkpoints(callback: Callback) -> bool:
    return type(callback).on_save_checkpoint is not Callback.on_save_checkpoint


def _restore_counters(trainer: Trainer, updates: int, epochs: int) -> None:
    """Set `global_step` and `current_epoch`, for which Lightning has no public way."""
    steps = trainer.fit_loop.epoch_loop.automatic_optimization.optim_progress.optimizer.step.total
    steps.ready = steps.completed = updates
    progress: Any = trainer.fit_loop.epoch_progress.current
    progress.processed = progress.completed = epochs
