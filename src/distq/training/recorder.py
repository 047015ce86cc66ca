"""What interrupts the loop now and then: checks, rows of metrics, evaluations and checkpoints."""

import time
from contextlib import suppress
from math import isfinite
from typing import Any

from distq.agent.agent import Agent
from distq.errors import BadInput, Interrupted, NotFinite
from distq.evaluation.advice import advise
from distq.evaluation.exact_answers import ExactAnswers
from distq.evaluation.pictures import save_start_state
from distq.evaluation.summary import Summary, play_evaluation, summarize
from distq.maths.randomness import Stream, derive
from distq.settings import Settings
from distq.storage import checkpoint
from distq.storage.folder import Row
from distq.training.member import Member
from distq.training.monitor import Monitor
from distq.training.run import FAILURES, Run, is_out_of_memory

CHECK_EVERY = 1000  # steps
START_UP = 4  # updates, in which the loss is compiled and the update captured


class Recorder:
    """When it interrupts has no effect on what is learned. A member that raises here fails alone."""

    def __init__(self, settings: Settings, monitor: Monitor, step: int) -> None:
        self.settings, self.monitor = settings, monitor
        self.warm_from = max(step, settings.agent.learning_starts) + START_UP * settings.agent.train_every
        self.last_step, self.next_step = step - 1, step  # first, it does whatever an interruption left undone
        self.resumed_at = time.perf_counter()
        self.exact: dict[int | None, ExactAnswers] = {}

    def is_due(self, step: int) -> bool:
        return step >= self.next_step or (self.monitor.stopping != 0 and step > self.last_step)

    def record(self, members: list[Member], step: int, early: bool = False) -> tuple[list[Row], bool]:
        """Returns each member's news, and whether an evaluation was due. With `early`, the runs end here."""
        members[0].algorithm.step.cpu()  # wait for the GPU
        if self.last_step >= self.warm_from:
            for history in (member.run.history for member in members):
                history.learning_seconds += time.perf_counter() - self.resumed_at
                history.learning_steps += step - self.last_step
        news: list[Row] = []
        for member in members:
            news.append({})
            with member.run.guard(step):
                news[-1] = self._visit(member, step, early, len(members))
        if self.monitor.stopping and any(member.run.should_train for member in members):
            for member in members:  # the signal may have come after some were visited
                if member.run.should_train and member.run.result["steps"] < step:
                    with member.run.guard(step):
                        self._save(member, len(members))
            raise Interrupted
        settings = self.settings
        periods = (settings.log.every, settings.eval.every, settings.checkpoint.every, CHECK_EVERY)
        ends = [settings.steps, self.warm_from, *((step // period + 1) * period for period in periods if period)]
        self.last_step, self.next_step = step, min(end for end in ends if end > step)
        self.resumed_at = time.perf_counter()
        # Callbacks have already heard of the evaluation at which one of them ended an earlier launch.
        return news, self._reached(settings.eval.every, step) and members[0].run.history.stopped_at != step

    def rescue(self, member: Member, error: BaseException, step: int) -> None:
        """Its environment has raised in the middle of a step. What it has learned is whole, and is saved."""
        run = member.run
        if step > run.result["steps"] and not (isinstance(error, NotFinite | BadInput) or is_out_of_memory(error)):
            with suppress(NotFinite, OSError):
                _refuse_divergence(member)
                member.collector.is_torn = True
                self._save(member, 1)
        if self.monitor.stopping:  # the same signal has ended a simulator's own process
            run.end()
        else:
            run.fail(error, step)

    def refinish(self, member: Member) -> None:
        """Save and score the weights that callbacks left at the end, such as an average. A resume does not get them."""
        run, last = member.run, member.snapshot()
        if last["sha256"] != run.result["weights_sha256"]:
            checkpoint.save(run.folder.weights("last"), last)
            run.report(status="interrupted", eval_return_mean=None, evaluation=None, weights_sha256=last["sha256"])
            _close(run, self._evaluate(member, closing=True))

    def _visit(self, member: Member, step: int, early: bool, pack: int) -> Row:
        settings, run = self.settings, member.run
        _refuse_divergence(member)  # first, so that nothing broken is recorded or saved
        if self.last_step < self.warm_from <= step:  # a user's state that cannot be saved is refused early
            checkpoint.serialized(member.state_dict())
        evaluating, ending = self._reached(settings.eval.every, step), early or step >= settings.steps
        if (evaluating or self._reached(settings.log.every, step)) and not run.has_row(step):
            try:
                self._add_row(member, evaluating)
            except Interrupted:
                pass  # the row is made on resume
            except NotFinite:
                raise
            except FAILURES:
                self._save(member, pack)
                if not self.monitor.stopping:  # otherwise the same signal has ended a simulator's own process
                    raise
        if early:
            run.history.stopped_at = step
        stopped = run.logger.stop_requested  # by wandb's Stop button
        if ending or stopped or self._reached(settings.checkpoint.every, step):
            self._save(member, pack)
        closing: Row = {}
        if ending:
            with suppress(Interrupted):
                closing = self._finish(member, evaluating, early)
        elif stopped:
            run.end()
        return (run.history.rows[-1] if run.has_row(step) else {}) | closing

    def _add_row(self, member: Member, evaluating: bool) -> None:
        row, history = member.metrics(), member.run.history
        if evaluating:
            summary = self._evaluate(member)
            row, history.evaluation = row | summary.row, summary._asdict()
            if history.best is None or row["eval/return"] > history.best["score"]:
                history.best = member.snapshot() | {"score": row["eval/return"]}
        member.run.add_row(row)
        member.reset_metrics()
        self.monitor.record(row)

    def _evaluate(self, member: Member, closing: bool = False) -> Summary:
        """It depends only on the seed, the step and the weights."""
        settings, step, online = member.run.settings, member.buffer.steps, member.algorithm.online
        # A small network answers sooner on the CPU than a round trip to a GPU takes.
        agent = Agent(member.snapshot(), "cpu" if online.is_small else online.grid.device)
        seed = derive(settings.seed, Stream.EVALUATION, step)
        task = None if settings.env.is_independent else settings.seed  # a user's constructor may draw its MDP
        with member.envs_set_aside(self.monitor):
            episodes = play_evaluation(agent, seed, self.monitor.evaluating, closing)
            self.exact[task] = self.exact.get(task) or ExactAnswers(agent)
        # Evaluations 1, 2, 4, 8 and so on get a picture, as does the last.
        if closing or step >= settings.steps or (step // settings.eval.every).bit_count() == 1:
            path = member.run.folder.path / "pictures" / f"z-{step:09d}.png"
            save_start_state(agent, episodes[0].first_observation, path)
            member.run.add_picture(path)
        return summarize(agent, episodes, self.exact[task], seed)

    def _save(self, member: Member, pack: int) -> None:
        run, history = member.run, member.run.history
        self.monitor.advance(member.buffer.steps)
        run.tick()
        last = member.snapshot()
        checkpoint.save_run(run.folder, member.state_dict(), member.buffer.rings(), history.restarts)
        checkpoint.save(run.folder.weights("last"), last)
        if history.best is not None:
            checkpoint.save(run.folder.weights("best"), history.best)
        if history.learning_steps:
            history.learning_seconds += (time.perf_counter() - run.clock) * pack
        run.report(steps=member.buffer.steps, updates=member.algorithm.updates, weights_sha256=last["sha256"])

    def _finish(self, member: Member, evaluated: bool, early: bool) -> Row:
        """After the last checkpoint, so that a run given more steps is as if it had never stopped."""
        run, history, agent = member.run, member.run.history, member.run.settings.agent
        evaluated = evaluated and run.settings.eval.episodes != "auto"  # its closing evaluation is a larger one
        if evaluated and history.evaluation and history.evaluation["distributions"]["step"] == member.buffer.steps:
            closing = Summary(**history.evaluation)
        else:
            closing = self._evaluate(member, closing=True)
        score = closing.row["eval/return"]
        if history.best is None or score > history.best["score"]:
            checkpoint.save(run.folder.weights("best"), member.snapshot() | {"score": score})
        if not run.has_row(member.buffer.steps):
            run.add_row(member.metrics())
        grid, returns = member.algorithm.online.grid.cpu(), run.settings.target.reach(member.algorithm.scaling.extremes)
        advice = advise(grid, returns, history.rows, agent.gamma**agent.n_step)
        run.tick()
        stopped = {"stopped_early": True, "planned_steps": run.settings.steps} if early else {}
        _close(run, closing, support_advice=advice, **stopped)
        return closing.row

    def _reached(self, period: int, step: int) -> bool:
        """Whether the last step of the environments reached a multiple of `period`. Never, for 0."""
        return period > 0 and step > 0 and step // period > (step - self.settings.env.num_envs) // period


def _close(run: Run, closing: Summary, **more: Any) -> None:
    run.folder.write_distributions(closing.distributions)
    run.report(status="finished", **closing.result(), **more)


def _refuse_divergence(member: Member) -> None:
    for name, mean in member.algorithm.metrics.means().items():
        if (name == "train/loss" or name.startswith("loss/")) and not isfinite(mean):
            raise NotFinite("the loss is not finite" if name == "train/loss" else f"{name} is not finite")
    if not all(weight.isfinite().all() for weight in member.algorithm.online.parameters()):
        raise NotFinite("the loss's gradient made the weights not finite")
