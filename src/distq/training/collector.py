"""One run's training environments: how it explores them, and the scores of its episodes."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np

from distq.envs.instance import Step
from distq.envs.observations import Observation
from distq.envs.spaces import Action, Spaces
from distq.envs.vector import Vector
from distq.exploration.base import Decision, Situation
from distq.maths.randomness import Stream, derive, generator, seeded
from distq.replay.buffer import Transition
from distq.settings import Settings
from distq.storage.folder import Row

FirstFrames = dict[int, np.ndarray]  # of the episodes that have just begun, by environment


class Collector:
    """A step of all environments is `choose`, `send` and `receive`. Updates may come before the last."""

    def __init__(self, settings: Settings, spaces: Spaces, observe: Callable[[], Observation]) -> None:
        """`observe` returns what the environments show now."""
        settings.eval_env.check_fits(spaces)  # now, since its check cannot run beside a simulator that allows one copy
        self.settings = settings
        self.envs = Vector(settings.env, spaces, settings.seed, settings.log.info)
        self.situation = Situation(
            envs=len(self.envs),
            actions=len(spaces.action_low) or spaces.actions,
            explore_for=settings.agent.explore_for,
            rng=generator(settings.seed, Stream.EXPLORATION),
            is_continuous=spaces.is_continuous,
            observe=observe,
            episode_start=np.ones(len(self.envs), bool),
        )
        self.exploration_seed = derive(settings.seed, Stream.EXPLORATION, 0)
        self.actions: list[Action] | None = None  # chosen, and not yet taken
        self.cuts_trace: list[bool] = []  # for each of those
        self.is_sent = False
        self.scores: list[float] = []  # of the episodes since the last row of metrics
        self.lengths: list[float] = []
        self.info: dict[str, list[float]] = {}  # their entries that `log.info` names
        self.crashed_mid_step = False  # a resume must then start new episodes

    def start(self) -> FirstFrames:
        return self.envs.reset()

    def choose(self, step: int, decide: Callable[[], Decision]) -> None:
        """Choose each environment's next action. `decide` runs the network, which random actions need not."""
        settings, situation, decide = self.settings, self.situation, cache(decide)
        situation.step, situation.epsilon = step, settings.epsilon(step)
        situation.legal = self.envs.legal
        if settings.policy.has_threshold:
            decide()  # the thresholds must follow every step, also one whose actions are all random
        if not settings.explores:
            actions = decide().action.tolist()
        elif settings.exploration.is_trusted:
            actions = settings.exploration.choose(situation, decide)
        else:
            with seeded(self.exploration_seed + step):
                actions = situation.checked(settings.exploration.choose(situation, decide))
        # An exploring action that happens to equal a fixed policy's own draw would pass for one, so all of them cut.
        self.actions, self.cuts_trace = actions, [settings.agent.cut_traces] * len(actions)
        has_traces = max(settings.agent.n_step, settings.replay.sequence_length) > 1
        if settings.agent.cut_traces and has_traces and not settings.policy.fixed:
            self.cuts_trace = [taken != best for taken, best in zip(actions, decide().action.tolist(), strict=True)]

    def send(self) -> None:
        """Let the environments start on the chosen actions."""
        if self.actions is not None and not self.is_sent:
            self.is_sent = True
            self.envs.send(self.actions)

    def receive(self) -> list[Transition]:
        """Return what the chosen actions led to."""
        assert self.actions is not None
        self.send()
        transitions = []
        for step, action, cuts_trace in zip(self.envs.receive(), self.actions, self.cuts_trace, strict=True):
            if step.done:
                self._count_episode(step)
            first_frame = None if step.start is None else step.start.frame
            transitions.append(Transition(action, step.reward, step.frame, step.terminal, first_frame, cuts_trace))
        self.situation.episode_start = np.array([step.first_frame is not None for step in transitions])
        self.actions, self.is_sent = None, False
        return transitions

    def metrics(self, step: int) -> Row:
        self.situation.step, self.situation.epsilon = step, self.settings.epsilon(step)
        episodes = {"train/return": self.scores, "train/episode_length": self.lengths}
        episodes |= {f"train/{key}": values for key, values in self.info.items()}
        means = {name: fmean(values) for name, values in episodes.items() if values}
        return means | {name: float(value) for name, value in self.settings.exploration.metrics(self.situation).items()}

    def reset_metrics(self) -> None:
        self.scores, self.lengths, self.info = [], [], {}

    def state_dict(self) -> dict[str, Any]:
        return {
            "envs": self.envs.state_dict(),
            "exploration": {"rng": self.situation.rng.bit_generator.state, "state": self.situation.state},
            "episode_start": self.situation.episode_start.tolist(),
            "actions": self.actions,
            "cuts_trace": self.cuts_trace,
            "scores": self.scores,
            "lengths": self.lengths,
            "info": self.info,
            "crashed_mid_step": self.crashed_mid_step,
        }

    def load_state_dict(self, state: dict[str, Any], heartbeat: Callable[[], None]) -> FirstFrames:
        """Restore the environments. One that does not repeat itself begins a new episode."""
        self.situation.rng.bit_generator.state = state["exploration"]["rng"]
        self.situation.state = state["exploration"]["state"]
        self.situation.episode_start = np.array(state["episode_start"])
        self.actions, self.cuts_trace = state["actions"], state["cuts_trace"]
        self.scores, self.lengths, self.info = state["scores"], state["lengths"], state["info"]
        return self._repeat(state["envs"], heartbeat, restart=state["crashed_mid_step"])

    def reopen(self, heartbeat: Callable[[], None]) -> FirstFrames:
        """After `close`, bring new environments to where the old ones were, as `load_state_dict` does."""
        self.envs.open()
        self.is_sent = False
        return self._repeat(self.envs.state_dict(), heartbeat, restart=False)

    def close(self) -> None:
        with suppress(Exception) if self.crashed_mid_step else nullcontext():  # a dead simulator cannot be closed
            self.envs.close()

    def _count_episode(self, last_step: Step) -> None:
        self.scores.append(last_step.score)
        self.lengths.append(last_step.length)
        for key, value in (last_step.info or {}).items():
            self.info.setdefault(key, []).append(value)

    def _repeat(self, states: list[dict[str, Any]], heartbeat: Callable[[], None], restart: bool) -> FirstFrames:
        """With `restart`, all begin new episodes, since repeating the actions could meet the same error again."""
        if restarted := self.envs.load_state_dict(states, heartbeat, restart):
            self.situation.episode_start[list(restarted)] = True
            self.actions = None  # they were chosen for other observations
        return restarted
