"""One agent as a LightningModule. A step is one update, and an epoch lasts until the next evaluation."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from typing import Any, Self

from pytorch_lightning import Callback, LightningModule
from torch import Tensor
from torch.optim import Optimizer

from distq.errors import Interrupted
from distq.exploration.base import Decision
from distq.maths.randomness import Stream, derive, seed_globals
from distq.replay.batch import Batch, Sample
from distq.storage.folder import FORMAT, refuse_built_in
from distq.training.recorder import Recorder


class AgentModule(LightningModule):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder, self.run = recorder, recorder.run
        self.algorithm, self.data, self.settings = self.run.algorithm, self.run.data, self.run.settings
        self.callback_seed = derive(self.settings.seed, Stream.CALLBACKS)
        self.captured = None
        self.matmuls: Callable[[], AbstractContextManager[None]] = nullcontext
        if self.settings.hardware.capture is not False:
            from distq.training.accelerate.algorithms import CapturedAlgorithms, fast_matmuls

            self.matmuls = fast_matmuls
            if self.settings.is_captured and not self.run.callbacks:
                self.captured = CapturedAlgorithms([self.algorithm], self.run.progress.info)

    def training_step(self, batch: Any) -> Tensor | None:
        if self.captured:
            # This replays the recorded kernels of the lines below, of the backward pass and of the optimiser's step.
            (self.algorithm.last_update,) = self.captured.update([batch])
            return None
        with self.matmuls():
            return self.algorithm.checked_loss(batch)  # pick a', move the atoms, project, take the loss

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        with self.matmuls():
            loss.backward()

    def configure_gradient_clipping(self, *args: Any, **kwargs: Any) -> None:
        self.algorithm.clip_gradients()

    def optimizer_step(self, epoch: int, index: int, optimizer: Any, closure: Any = None) -> None:
        """Take one update. Lightning's `closure` calls `training_step` and `backward`."""
        self.run.begin_update()
        if self.captured:
            closure()
        else:
            with self.algorithm.updating():
                optimizer.step(closure)
        self.run.end_update(self.algorithm.last_update)

    def configure_optimizers(self) -> Optimizer:
        return self.algorithm.optimizer

    def configure_callbacks(self) -> list[Callback]:
        """Return the callbacks. If the Trainer got them, `OnExceptionCheckpoint` would make it resume by itself."""
        return [*self.recorder.callbacks, *self.run.callbacks]

    def transfer_batch_to_device(self, batch: Sample, *args: Any) -> Sample | Batch:
        """Decode the sample, which is on the device already. A captured update decodes it by itself."""
        self.seed_callbacks()
        return batch if self.captured else batch.batch(self.run.spaces)

    @property
    def env_steps(self) -> int:
        return self.data.step

    def decide(self) -> Decision:
        return self.captured.act([self.run.acting_inputs()])[0] if self.captured else self.run.decide()

    def collect(self) -> None:
        self.recorder.collect()
        self._leave_if_ended()

    def pause_if_due(self) -> bool:
        """Evaluate, log and save, as far as each is due. Return whether the epoch goes on."""
        if not self.recorder.is_due():
            return True
        with self.profile("record"), self.recorder.paused():
            # Callbacks hear of an evaluation at the end of its epoch, and the checkpoint that follows has their state.
            evaluated = self.recorder.add_row()
            if not evaluated:
                self.recorder.save()
        self._leave_if_ended()
        self.trainer.should_stop |= self.recorder.is_at_end
        self.seed_callbacks()
        return not (evaluated or self.recorder.is_at_end)

    def seed_callbacks(self) -> None:
        """Seed the global generators, so that callbacks' draws depend only on the seed and the run's position."""
        if self.run.callbacks:
            seed_globals(self.callback_seed + self.data.step + self.data.samples_drawn, self.device)

    def profile(self, action: str) -> AbstractContextManager[Any]:
        return self.trainer.profiler.profile(action)  # type: ignore[attr-defined]

    def log(self, name: str, *args: Any, **kwargs: Any) -> None:
        refuse_built_in([name])
        super().log(name, *args, **kwargs)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Let `distq.load` open the file that Lightning writes. A callback may have put an average in its weights."""
        prefix = "algorithm.online." if self.algorithm.acting is self.algorithm.online else "algorithm.target."
        state = checkpoint["state_dict"]
        weights = {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
        checkpoint["agent"] = self.run.snapshot(weights) | {"format": FORMAT}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy the networks and share the rest, for a callback that averages weights."""
        twin = copy(self)
        twin._modules = deepcopy(self._modules, memo)
        return twin

    def _leave_if_ended(self) -> None:
        if not self.run.record.should_train:
            raise Interrupted  # Lightning's closing hooks are for a training that has come to its end
