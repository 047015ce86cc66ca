"""The callback that plays the agent: periodically, and for its closing score."""

from functools import partial
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from distq.agent.agent import Agent
from distq.analysis.evaluation.exact_answers import ExactAnswers
from distq.analysis.evaluation.offline import LogEvaluation
from distq.analysis.evaluation.summary import Summary, play_evaluation, summarize
from distq.maths.randomness import Stream, derive
from distq.training.offline import LogDataModule
from distq.training.run import Run

ExactAnswersCache = dict[int | None, ExactAnswers]  # by seed, or under None if all seeds have one task


class Evaluation(Callback):
    """An evaluation depends only on the seed, the step and the weights."""

    def __init__(self, run: Run, exact_answers: ExactAnswersCache) -> None:
        self.run, self.exact_answers = run, exact_answers
        self.latest: tuple[Any, Summary] | None = None  # what was played, and the outcome

    def periodic(self) -> Summary:
        """Evaluate for the curve, and keep the weights if they are the best so far."""
        snapshot, history = self.run.snapshot(), self.run.record.history
        summary = self._evaluate(snapshot, closing=False)
        score = summary.score
        if history.best is None or score > history.best["score"]:
            history.best = snapshot | {"score": score}
        return summary

    def closing(self) -> Summary:
        return self._evaluate(self.run.snapshot(), closing=True)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Call the callbacks' `on_validation_end`, since the evaluation stands for Lightning's validation."""
        for callback in self.run.callbacks:
            callback.on_validation_end(trainer, module)

    def _evaluate(self, snapshot: dict[str, Any], closing: bool) -> Summary:
        run, settings, step = self.run, self.run.settings, self.run.data.step
        played = step, snapshot["sha256"], closing and settings.eval.episodes == "auto"  # which plays more episodes
        if self.latest is not None and self.latest[0] == played:
            return self.latest[1]
        # A small network answers sooner on the CPU than a round trip to a GPU takes.
        agent = Agent(snapshot, "cpu" if run.algorithm.online.is_small else run.algorithm.parts.device)
        seed = derive(settings.seed, Stream.EVALUATION, step)
        on_log = LogEvaluation(agent, run.data.log, seed) if isinstance(run.data, LogDataModule) else None
        if on_log and not settings.has_env:
            self.latest = played, on_log.summary()
            return self.latest[1]
        task = None if settings.eval_env.is_self_contained else settings.seed  # a user's constructor may draw its MDP
        is_last = closing or step >= settings.steps
        # A stop waits for the saved actions to be repeated, so that this evaluation's row is not lost.
        with run.data.training_envs_closed(None if is_last else partial(run.progress.advance, step)):
            episodes = play_evaluation(agent, seed, run.progress.evaluating, closing)
            self.exact_answers[task] = self.exact_answers.get(task) or ExactAnswers(agent)
        run.record.history.is_altered |= not run.data.collector.envs.is_exact
        if is_last or (step // settings.eval.every).bit_count() == 1:  # evaluations 1, 2, 4, 8 and so on
            path = run.record.folder.path / "pictures" / f"z-{step:09d}.png"
            # The first step should not wait for Matplotlib.
            from distq.analysis.evaluation.plots import save_start_state

            save_start_state(agent, episodes[0].first_observation, path)
            run.record.logger.picture(path)
        summary = summarize(agent, episodes, self.exact_answers[task], seed)
        self.latest = played, on_log.added_to(summary) if on_log else summary
        return self.latest[1]
