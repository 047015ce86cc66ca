"""What happens between two stretches of play: checks, metrics, evaluations and checkpoints."""

import time
from contextlib import suppress
from math import isfinite
from typing import Any

from pytorch_lightning import Callback, Trainer

from distq.agent.agent import weights_sha256
from distq.errors import Interrupted, NotFinite
from distq.evaluation.advice import advise
from distq.storage import checkpoint
from distq.training.examiner import Examiner
from distq.training.experience import Experience
from distq.training.run import Run


class MemberCallback(Callback):
    """Visits each member that has not failed. One that raises fails alone."""

    def __init__(self, data: Experience) -> None:
        self.data, self.learner = data, data.learner

    def visit(self, member: int, run: Run) -> None:
        raise NotImplementedError

    def on_train_batch_end(self, *args: Any) -> None:
        for member, run in self.data.live():
            with suppress(Interrupted), run.guard(self.data.step):
                self.visit(member, run)


class Stopwatch(Callback):
    """Times the stretches in which the agents learn. The first few updates count as start-up."""

    def __init__(self, data: Experience) -> None:
        self.data = data

    def on_train_batch_start(self, *args: Any) -> None:
        self.started, self.first = time.perf_counter(), self.data.step

    def on_train_batch_end(self, *args: Any) -> None:
        self.data.learner.tally.count.cpu()  # wait for the GPU
        if self.first >= self.data.warm_from:
            for _, run in self.data.live():
                run.history.learning_seconds += time.perf_counter() - self.started
                run.history.learning_steps += self.data.step - self.first


class DivergenceCheck(MemberCallback):
    """Comes before the others, so that nothing broken is recorded or saved."""

    def visit(self, member: int, run: Run) -> None:
        if not isfinite(self.learner.tally.means(member).get("train/loss", 0)):
            raise NotFinite("the loss is not finite")
        if not all(block[member].isfinite().all() for block in self.learner.online.blocks):
            raise NotFinite("the loss's gradient made the weights not finite")


class Recorder(MemberCallback):
    """Adds a row at each multiple of `log.every` and `eval.every`. An interrupted row is made on resume."""

    def __init__(self, examiner: Examiner) -> None:
        super().__init__(examiner.data)
        self.examiner = examiner

    def visit(self, member: int, run: Run) -> None:
        data, history = self.data, run.history
        evaluating = data.reached(run.settings.eval.every)
        if not (evaluating or data.reached(run.settings.log.every)) or _has_row(run, data.step):
            return
        row = self.examiner.training_row(member)
        if evaluating:
            row |= self.examiner.evaluate(member, run)
            if history.best is None or row["eval/return"] > history.best["score"]:
                history.best = self.examiner.snapshot(member, run) | {"score": row["eval/return"]}
        run.add_row(row)
        data.monitor.record(row)
        data.actors[member].scores.clear()
        self.learner.tally.reset(member)


class Checkpointer(MemberCallback):
    """Saves at each multiple of `checkpoint.every`, at the last step, and when asked to stop."""

    def __init__(self, examiner: Examiner) -> None:
        super().__init__(examiner.data)
        self.examiner = examiner

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        data = self.data
        # Read once: a signal that comes later is answered after the next stretch, which will be empty.
        stopping = bool(data.monitor.stopping) or any(run.logger.stop_requested for _, run in data.live())
        ending = stopping or data.step >= data.settings.steps
        if ending or data.reached(data.settings.checkpoint.every):
            super().on_train_batch_end()
        trainer.should_stop = ending or not data.live()

    def visit(self, member: int, run: Run) -> None:
        data, history = self.data, run.history
        data.monitor.advance(data.step)
        run.tick()
        last = self.examiner.snapshot(member, run)
        state = {
            "learner": self.learner.member_state(member),
            "data": data.member_state(member),
            "history": vars(history),
        }
        checkpoint.save_run(run.folder, state, data.memory.rings(member), history.restarts)
        checkpoint.save(run.folder.weights("last"), last)
        if history.best is not None:
            checkpoint.save(run.folder.weights("best"), history.best)
        if history.learning_steps:
            history.learning_seconds += (time.perf_counter() - run.clock) * len(data.live())
        run.report(steps=data.step, updates=self.learner.updates, weights_sha256=weights_sha256(last["weights"]))


class Finisher(MemberCallback):
    """Closes a run after its last checkpoint, so that a run given more steps is as if it had never stopped."""

    def __init__(self, examiner: Examiner) -> None:
        super().__init__(examiner.data)
        self.examiner = examiner

    def visit(self, member: int, run: Run) -> None:
        data, history, agent = self.data, run.history, run.settings.agent
        if data.step < run.settings.steps:
            return
        closing = self.examiner.evaluate(member, run)
        score = closing["eval/return"]
        if history.best is None or score > history.best["score"]:
            checkpoint.save(run.folder.weights("best"), self.examiner.snapshot(member, run) | {"score": score})
        if not _has_row(run, data.step):
            run.add_row(self.examiner.training_row(member))
        grid, seen = self.learner.grid[member].cpu(), run.settings.target.reach(data.actors[member].seen)
        advice = advise(grid, seen, history.rows, agent.gamma**agent.n_step)
        run.tick()
        run.report(status="finished", eval_return_mean=score, evaluation=closing, support_advice=advice)


def _has_row(run: Run, step: int) -> bool:
    return bool(run.history.rows) and run.history.rows[-1]["step"] == step
