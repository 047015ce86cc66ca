"""When training pauses to evaluate, log and save, and how a run ends. A pause has no effect on what is learned."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf, isfinite
from time import monotonic, perf_counter
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Timer

from distq.analysis.evaluation.advice import advise
from distq.errors import ConfigError, Interrupted, NotFinite, WorkerDied
from distq.storage import checkpoint
from distq.training.checkpoints import Checkpoints
from distq.training.evaluation import Evaluation, ExactAnswersCache
from distq.training.metrics import Metrics
from distq.training.record import FAILURES, is_out_of_memory
from distq.training.run import Run, cpu_copy

CHECK_EVERY = 1000  # steps
START_UP = 4  # updates, in which the loss is compiled and the update captured


class Recorder(Callback):
    """Calls a run's three callbacks when each is due. An error in one of them makes this run fail, and no other."""

    def __init__(self, run: Run, exact_answers: ExactAnswersCache) -> None:
        self.run, self.record, self.settings, self.progress = run, run.record, run.settings, run.progress
        self.evaluation, self.metrics, self.checkpoints = Evaluation(run, exact_answers), Metrics(run), Checkpoints(run)
        self.callbacks = [self, self.checkpoints, self.metrics, self.evaluation]
        self.warm_from = self.settings.agent.step_of(run.algorithm.updates + START_UP)
        self.last_step, self.next_step = self.step - 1, self.step  # first, it does what an interruption left undone
        self.deadline = monotonic() + (self.settings.trainer.max_seconds or inf)
        self.is_out_of_time = False
        self.resumed_at = perf_counter()
        self.trained_weights: dict[str, Any] = {}  # the online network's, before the callbacks' closing hooks

    @property
    def step(self) -> int:
        return self.run.data.step

    @property
    def is_at_end(self) -> bool:
        return self.step >= self.settings.steps or self.is_out_of_time

    def is_due(self) -> bool:
        return self.step >= self.next_step or self.progress.stopping != 0 or monotonic() > self.deadline

    def collect(self) -> None:
        """Store the next step. If the environment raises, the learner's state is still consistent, and is saved."""
        try:
            self.run.data.collect()
            self.progress.advance(self.step)
        except FAILURES as error:
            is_explained = isinstance(error, NotFinite | ConfigError) or is_out_of_memory(error)
            if self.step > self.record.result["steps"] and not is_explained:
                with suppress(NotFinite, OSError):
                    self._raise_if_diverged()
                    self.run.data.collector.crashed_mid_step = not isinstance(error, WorkerDied)
                    self.checkpoints.save()
            self._fail(error)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock that `steps_per_second` goes by."""
        self.run.algorithm.step.cpu()  # wait for the GPU
        if self.last_step >= self.warm_from:
            self.record.history.learning_seconds += perf_counter() - self.resumed_at
            self.record.history.learning_steps += self.step - self.last_step
        is_warm_now = self.last_step < self.warm_from <= self.step
        self.last_step, self.is_out_of_time = self.step, monotonic() > self.deadline
        if is_warm_now:  # state that cannot be saved raises early
            with self.record.guard(self.step):
                self.checkpoints.check_savable()
        yield
        self.resumed_at = perf_counter()

    def add_row(self) -> bool:
        """Add a row of metrics if one is due. Return whether it has an evaluation."""
        evaluates = self._reached(self.settings.eval.every)
        with self.record.guard(self.step):
            self._raise_if_diverged()  # first, so that nothing broken is logged or saved
            is_due = evaluates or self._reached(self.settings.log.every)
            if not (is_due and self.record.should_train) or self.record.has_row(self.step):
                return False
            try:
                self.metrics.add_row(self.evaluation.periodic().row if evaluates else {})
                return evaluates
            except Interrupted:
                pass  # a resume makes the row
            except NotFinite:
                raise
            except FAILURES as error:
                self.checkpoints.save()
                self._fail(error)
        return False

    def save(self) -> None:
        """Write a checkpoint if one is due, and end the run if it was asked to stop."""
        settings = self.settings
        is_stopped = self.progress.stopping or self.record.logger.stop_requested  # by a signal, or wandb's Stop button
        if self.record.should_train and (is_stopped or self.is_at_end or self._reached(settings.checkpoint.every)):
            with self.record.guard(self.step):
                self.checkpoints.save()
        if is_stopped and not self.is_at_end:
            self.record.end()
        periods = (settings.log.every, settings.eval.every, settings.checkpoint.every, CHECK_EVERY)
        due = [settings.steps, self.warm_from, *((self.step // period + 1) * period for period in periods if period)]
        self.next_step = min((step for step in due if step > self.step), default=self.step)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        """If training ends between two periodic evaluations, give the callbacks the closing one."""
        if not self._reached(self.settings.eval.every) or not self.record.has_row(self.step):
            self._save_last()
            if self.run.callbacks:
                self.metrics.publish_to_callbacks(self.evaluation.closing().row)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Save before the callbacks' closing hooks, so that a run with more steps is as if it had never stopped."""
        self._save_last()
        self.trained_weights = cpu_copy(dict(self.run.algorithm.online.named_parameters()))
        timers = [callback for callback in self.run.callbacks if isinstance(callback, Timer)]
        self.is_out_of_time |= any((timer.time_remaining() or inf) <= 0 for timer in timers)

    def finish(self) -> None:
        """Score the last weights, which a callback's closing hook may have changed."""
        run, record, algorithm = self.run, self.record, self.run.algorithm
        online = dict(algorithm.online.named_parameters())
        if not all(torch.equal(online[name].cpu(), weight) for name, weight in self.trained_weights.items()):
            # The Polyak network is the one that is saved, so a callback's change must be copied to it.
            algorithm.acting.load_state_dict(algorithm.online.state_dict())
        last = run.snapshot()
        if last["sha256"] != record.result["weights_sha256"]:
            checkpoint.save(record.folder.weights("last"), last)
            record.write_result(weights_sha256=last["sha256"])
        closing = self.evaluation.closing()
        score = closing.score
        # The history does not keep this winner: with more steps, best.pt must be that of a run that never stopped.
        if record.history.best is None or score > record.history.best["score"]:
            checkpoint.save(record.folder.weights("best"), last | {"score": score})
        if not record.has_row(self.step):
            self.metrics.add_row({})
        if "eval/return" not in record.history.rows[-1]:
            self.metrics.send_to_loggers(closing.row)
        agent, returns = self.settings.agent, self.settings.target.reach(algorithm.scaling.extremes)
        advice = advise(algorithm.online.grid.cpu(), returns, record.history.rows, agent.gamma**agent.n_step)
        early = {"stopped_early": True, "planned_steps": self.settings.steps, "out_of_time": self.is_out_of_time}
        record.update_history()
        record.folder.write_distributions(closing.distributions)
        outcome = closing.result() | (early if self.step < self.settings.steps else {})
        record.write_result(status="finished", support_advice=advice, **outcome)

    def _save_last(self) -> None:
        if not self.checkpoints.is_current:
            self._raise_if_diverged()
            self.checkpoints.save()

    def _fail(self, error: BaseException) -> None:
        if self.progress.stopping:  # the same signal has ended a simulator's own process
            self.record.end()
        else:
            self.record.fail(error, self.step)

    def _reached(self, period: int) -> bool:
        """Return whether the last step of the environments reached a multiple of `period`. It never does for 0."""
        before = self.step - self.settings.env.num_envs
        return period > 0 and self.step > 0 and self.step // period > before // period

    def _raise_if_diverged(self) -> None:
        for name, mean in self.run.algorithm.metrics.means().items():
            if (name == "train/loss" or name.startswith("loss/")) and not isfinite(mean):
                raise NotFinite("the loss is not finite" if name == "train/loss" else f"{name} is not finite")
        if not all(weight.isfinite().all() for weight in self.run.algorithm.parameters()):
            raise NotFinite("the loss's gradient made the weights not finite")
