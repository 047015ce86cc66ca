"""Evaluating the members of a pack while it trains."""

from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any

from distq.agent.agent import Agent
from distq.evaluation.calibration import ExactAnswers, judge
from distq.evaluation.pictures import save_start_state
from distq.evaluation.play import play
from distq.maths.randomness import Stream, derive
from distq.networks.network import SMALL_WEIGHTS
from distq.storage.folder import Row
from distq.training.experience import Experience
from distq.training.run import Run


class Examiner:
    """Takes a member's agent out of the pack, and evaluates it."""

    def __init__(self, data: Experience, policy_data: Any) -> None:
        self.data, self.learner, self.policy_data = data, data.learner, policy_data
        self.exact: dict[int | None, ExactAnswers] = {}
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
            task = None if settings.env.is_independent else settings.seed  # a user's constructor may draw its MDP
            with self._training_set_aside(member, run):
                episodes = play(agent, settings.eval.episodes, seed, self.data.monitor.pulse)
                self.exact[task] = self.exact.get(task) or ExactAnswers(agent)
            self.latest[member] = step, judge(agent, episodes, self.exact[task], seed)
            # Evaluations 1, 2, 4, 8 and so on get a picture, as does the last.
            if step >= settings.steps or (step // settings.eval.every).bit_count() == 1:
                path = run.folder.path / "pictures" / f"z-{step:09d}.png"
                save_start_state(agent, episodes[0].first_observation, path)
                run.add_picture(path)
        return self.latest[member][1]

    @contextmanager
    def _training_set_aside(self, member: int, run: Run) -> Iterator[None]:
        """Where copies share a simulator, close training's meanwhile, and then restore it as a resume would."""
        data, actor = self.data, self.data.actors[member]
        if conflict := run.settings.env.behaviour().conflict:
            actor.close()
        yield
        if conflict and data.step < run.settings.steps:
            # Unlike `pulse`, this lets no stop abandon a replay whose state the next checkpoint would save.
            for env, frame in actor.reopen(lambda: data.monitor.advance(data.step)).items():
                data.memory.begin(member, env, frame)
                run.history.restarts += 1

    def training_row(self, member: int) -> Row:
        step, scores = self.data.step, self.data.actors[member].scores
        row = {
            "step": step,
            "train/epsilon": self.data.settings.epsilon(step),
            **self.learner.tally.means(member),
        }
        return row | {"train/return": fmean(scores)} if scores else row
