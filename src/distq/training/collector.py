"""One run's training environments: how it explores them, and what it has met in them."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from distq.envs.runner import EnvRunner
from distq.envs.spaces import Action, Spaces
from distq.exploration.base import Decision, Situation
from distq.exploration.checks import checked_actions
from distq.maths.randomness import Stream, derive, generator, seeded
from distq.replay.buffer import Transition
from distq.settings import Settings
from distq.storage.folder import Row


class Collector:
    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        settings.env.check_trainable()
        self.settings, self.spaces, self.gamma = settings, spaces, settings.agent.gamma
        self.envs = self._open()
        rng = generator(settings.seed, Stream.EXPLORATION)
        actions = len(spaces.action_low) or spaces.actions
        self.situation = Situation(len(self.envs), actions, settings.agent.explore_for, rng, spaces.is_continuous)
        self.policy_actions: list[Action] = [None] * len(self.envs)  # at this step, if the exploration asked for them
        self.is_own_exploration = type(settings.exploration).__module__.startswith("distq.")
        self.exploration_seed = derive(settings.seed, Stream.EXPLORATION, 0)
        self.scores: list[float] = []  # of the episodes since the last row of metrics
        self.lengths: list[float] = []
        self.is_torn = False  # by an error in the middle of a step, so that a resume must start new episodes

    def start(self) -> dict[int, np.ndarray]:
        """Each environment's first frame."""
        return {number: env.reset(reseed=True) for number, env in enumerate(self.envs)}

    def explore(self, step: int, decide: Callable[[], Decision]) -> list[Action]:
        """An action for each environment. A user's exploration gets seeded global generators, and is checked."""
        settings, situation = self.settings, self.situation
        situation.step, situation.epsilon = step, settings.epsilon(step)
        situation.legal = np.array([env.legal for env in self.envs]) if self.spaces.masked else None
        self.policy_actions = [None] * len(self.envs)

        def decide_and_note() -> Decision:
            decision = decide()
            self.policy_actions = decision.action.tolist()
            return decision

        if not settings.explores:
            return decide_and_note().action.tolist()
        if settings.agent.cut_traces and not settings.policy.fixed:  # only an action other than the policy's cuts
            decide_and_note()
        if self.is_own_exploration:
            return settings.exploration.choose(situation, decide_and_note)
        with seeded(self.exploration_seed + step):
            return checked_actions(settings.exploration.choose(situation, decide_and_note), situation)

    def step(self, actions: list[Action]) -> list[Transition]:
        for env, action in zip(self.envs, actions, strict=True):
            env.announce(action)
        transitions = []
        for env, action, own in zip(self.envs, actions, self.policy_actions, strict=True):
            frame, reward, terminal, done = env.step(action)
            if done:
                self.scores.append(env.score)
                self.lengths.append(env.length)
            # An exploring action that happens to equal a fixed policy's own draw would pass for one.
            cuts = self.settings.agent.cut_traces and (self.settings.policy.fixed or action != own)
            transitions.append(Transition(action, reward, frame, terminal, env.reset() if done else None, cuts))
        return transitions

    def metrics(self, step: int) -> Row:
        self.situation.step, self.situation.epsilon = step, self.settings.epsilon(step)
        episodes = {"train/return": self.scores, "train/episode_length": self.lengths}
        means = {name: fmean(values) for name, values in episodes.items() if values}
        return means | {name: float(value) for name, value in self.settings.exploration.metrics(self.situation).items()}

    def reset_metrics(self) -> None:
        self.scores, self.lengths = [], []

    def state_dict(self) -> dict[str, Any]:
        return {
            "envs": [env.state_dict() for env in self.envs],
            "exploration": {"rng": self.situation.rng.bit_generator.state, "state": self.situation.state},
            "scores": self.scores,
            "lengths": self.lengths,
            "is_torn": self.is_torn,
        }

    def load_state_dict(self, state: dict[str, Any], heartbeat: Callable[[], None]) -> dict[int, np.ndarray]:
        """Returns the first frame of a new episode for each environment that did not repeat itself."""
        self.situation.rng.bit_generator.state = state["exploration"]["rng"]
        self.situation.state = state["exploration"]["state"]
        self.scores, self.lengths = state["scores"], state["lengths"]
        return self._replay(state["envs"], heartbeat, restart=state["is_torn"])

    def reopen(self, heartbeat: Callable[[], None]) -> dict[int, np.ndarray]:
        """After `close`, bring new environments to where the old ones were. Returns what `load_state_dict` does."""
        states = [env.state_dict() for env in self.envs]
        self.envs = self._open()
        return self._replay(states, heartbeat)

    def close(self) -> None:
        for env in self.envs:
            with suppress(Exception) if self.is_torn else nullcontext():  # a dead simulator cannot be closed
                env.close()

    def _open(self) -> list[EnvRunner]:
        env, seed = self.settings.env, self.settings.seed
        seeds = [partial(derive, seed, Stream.EPISODES, number) for number in range(env.num_envs)]
        return [EnvRunner(env, self.spaces, own, run_seed=seed) for own in seeds]

    def _replay(
        self, states: list[dict[str, Any]], heartbeat: Callable[[], None], restart: bool = False
    ) -> dict[int, np.ndarray]:
        restarted = {}
        for number, (env, saved) in enumerate(zip(self.envs, states, strict=True)):
            if restart:  # a replay could meet the same error again
                env.reseeds, env.history = saved["reseeds"], None
            if restart or not env.replay(saved, heartbeat):
                restarted[number] = env.reset(reseed=True)
        return restarted
