"""What happens between two stretches of play: checks, metrics, evaluations and checkpoints."""

import time
from contextlib import suppress
from math import isfinite
from statistics import fmean
from typing import Any

from pytorch_lightning import Callback, Trainer

from distq.agent.agent import Agent, weights_sha256
from distq.errors import Interrupted, NotFinite
from distq.evaluation.advice import advise
from distq.evaluation.calibration import ExactAnswers, judge
from distq.evaluation.pictures import save_start_state
from distq.evaluation.play import play
from distq.maths.randomness import Stream, derive
from distq.networks.network import SMALL_WEIGHTS
from distq.storage import checkpoint
from distq.storage.folder import Row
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


class Examiner:
    """Takes a member's agent out of the pack, and evaluates it."""

    def __init__(self, data: Experience, policy_data: Any) -> None:
        self.data, self.learner, self.policy_data = data, data.learner, policy_data
        self.exact: ExactAnswers | None = None
        self.latest: dict[int, tuple[int, Row]] = {}

    def snapshot(self, member: int, run: Run) -> dict[str, Any]:
        """All that `Agent` needs."""
        return {
            "config": run.job.config,
            "spaces": self.data.spaces.model_dump(),
            "weights": self.learner.online.weights(member),
            "grid": self.learner.grid[member].to("cpu", copy=True),
            "policy": self.policy_data,
            "step": self.data.step,
        }

    def evaluate(self, member: int, run: Run) -> Row:
        """The evaluation at this step, which depends only on the seed, the step and the weights."""
        step, settings = self.data.step, run.settings
        if self.latest.get(member, (None,))[0] != step:
            # A small network answers sooner on the CPU than a round trip to a GPU takes.
            small = self.learner.online.size < SMALL_WEIGHTS
            agent = Agent(self.snapshot(member, run), "cpu" if small else self.learner.grid.device)
            seed = derive(settings.seed, Stream.EVALUATION, step)
            episodes = play(agent, settings.eval.episodes, seed, self.data.monitor.pulse)
            self.exact = self.exact or ExactAnswers(agent)
            self.latest[member] = step, judge(agent, episodes, self.exact, seed)
            # Evaluations 1, 2, 4, 8 and so on get a picture, as does the last.
            if step >= settings.steps or (step // settings.eval.every).bit_count() == 1:
                path = run.folder.path / "pictures" / f"z-{step:09d}.png"
                save_start_state(agent, episodes[0].first_observation, path)
                run.mirror.picture(path)
        return self.latest[member][1]

    def training_row(self, member: int) -> Row:
        step, scores = self.data.step, self.data.actors[member].scores
        row = {
            "step": step,
            "train/epsilon": self.data.settings.epsilon(step),
            **self.learner.tally.means(member),
        }
        return row | {"train/return": fmean(scores)} if scores else row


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
        ending = bool(data.monitor.stopping) or data.step >= data.settings.steps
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
        grid, seen = self.learner.grid[member].cpu(), data.actors[member].seen
        advice = advise(grid, seen, history.rows, agent.gamma**agent.n_step)
        run.tick()
        run.report(status="finished", eval_return_mean=score, evaluation=closing, support_advice=advice)


def _has_row(run: Run, step: int) -> bool:
    return bool(run.history.rows) and run.history.rows[-1]["step"] == step
