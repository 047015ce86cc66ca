"""Evaluation episodes, on environments and generators of their own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import floor, inf, log, nan
from typing import Any, NamedTuple

import numpy as np
import torch

from distq.agent.agent import Agent
from distq.analysis.evaluation.decisions import Decisions
from distq.envs.check import Copy
from distq.envs.instance import Start, Step
from distq.envs.masks import random_action
from distq.envs.spaces import Action
from distq.envs.vector import open_copies
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive, generator

SIDE_BY_SIDE = 32
UNSEEN_WEIGHT = 0.01  # a return counts as known once what lies beyond the play is discounted below this


def steps_to_know(gamma: float) -> float:
    """Return how many steps must follow a state for its return to be known."""
    if gamma == 1:
        return inf
    return floor(log(UNSEEN_WEIGHT, gamma)) + 1 if gamma else 1


@dataclass
class Episode:
    """One played episode. `rewards` and `discounts` are as training sees them, and `score` is the environment's own.

    Where a time limit comes too soon for any return to be known, play goes on past it. That adds nothing to `score`.
    """

    first_observation: np.ndarray
    score: float = 0.0
    cut: bool = False  # stopped by `eval.max_steps`
    info: dict[str, float] = field(default_factory=dict)  # the entries that `log.info` names, from its last step
    threshold: float = nan  # the return that was still needed at the last step, if the policy has one
    last_step: float | None = None  # at which play stops. It is set once the episode has its score
    actions: list[Action] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    discounts: list[float] = field(default_factory=list)
    predicted: list[np.ndarray] = field(default_factory=list)  # atoms and probs (2, atom) of each action taken
    steps: list[Step] = field(default_factory=list)  # up to its score, if they are kept


def stack_predictions(predictions: list[np.ndarray]) -> Distribution:
    """Return entries of `Episode.predicted` as one Z (state, atom) in float64."""
    return Distribution(*torch.from_numpy(np.stack(predictions)).double().unbind(1))


# It is given a copy of the environment, its state, every action's Z and the action that is about to be taken.
Watch = Callable[[Copy, Start | Step, Distribution, Action], None]
Progress = Callable[[int, int], None]


def play(
    agent: Agent,
    episodes: int,
    seed: int,
    progress: Progress = lambda finished, steps: None,
    watch: Watch | None = None,
    render: bool = False,
    keeps_steps: bool = False,
) -> list[Episode]:
    """Play whole episodes on new copies of the evaluation's environment.

    Before each step, `progress` is told how many episodes have finished and how long the current ones are.
    """
    settings, environment = agent.settings, agent.settings.eval_env
    if not environment.is_independent:
        width = 1  # one episode after another, as the environment's author would play them
    else:
        width = SIDE_BY_SIDE if environment.is_self_contained else environment.num_envs
    options: dict[str, Any] = {"render": render, "info_keys": settings.log.info}
    played: list[Episode] = []
    with open_copies(environment, min(width, episodes), settings.seed, agent.spaces, **options) as copies:
        may_play_on = environment.is_self_contained and watch is None  # others may fail past their limit
        player = _Player(
            agent, may_play_on, lambda done, steps: progress(len(played) + done, steps), watch, keeps_steps
        )
        for first in range(0, episodes, width):
            envs = copies[: episodes - first]
            for index, env in enumerate(envs, first):
                env.send("reset", derive(seed, Stream.EPISODES, index, 0))
            played += player.play(envs, derive(seed, Stream.EVALUATION, first))
    return played


class _Player(NamedTuple):
    agent: Agent
    may_play_on: bool  # past a time limit
    progress: Progress
    watch: Watch | None
    keeps_steps: bool

    def play(self, envs: list[Copy], seed: int) -> list[Episode]:
        """Play an episode in each copy, side by side. Each has been sent its reset."""
        agent, settings = self.agent, self.agent.settings
        epsilon = 0.0 if settings.policy.fixed else settings.eval.epsilon
        exploration, noise = generator(seed, Stream.EXPLORATION), Noise(seed, agent.device)
        states = [env.receive() for env in envs]
        stacks = np.stack([[state.frame] * agent.spaces.frame_stack for state in states])
        episodes, playing = [Episode(stack.copy()) for stack in stacks], list(range(len(envs)))
        decide = Decisions(agent, noise)
        with noise.seeding_globals():
            while playing:
                self.progress(len(envs) - len(playing), len(episodes[playing[0]].actions))
                thresholds = _thresholds(agent, stacks[playing], [episodes[index] for index in playing])
                chosen, predictions = zip(*decide(stacks[playing], thresholds), strict=True)
                explore, random = exploration.random((2, len(playing)))
                actions = list(chosen)
                for row in np.flatnonzero(explore < epsilon):
                    actions[row] = random_action(random[row], agent.spaces.actions, states[playing[row]].legal)
                moves = list(zip(playing, actions, predictions, strict=True))
                for index, action, predicted in moves:
                    if self.watch is not None:
                        z = Distribution(*torch.from_numpy(predicted).unbind(1))
                        self.watch(envs[index], states[index], z, action)
                    envs[index].send("step", action)
                for index, action, predicted in moves:
                    step = states[index] = envs[index].receive()
                    stacks[index, :-1], stacks[index, -1] = stacks[index, 1:], step.frame
                    if self._add_step(episodes[index], envs[index], step, action, predicted):
                        playing.remove(index)
        return episodes

    def _add_step(self, episode: Episode, env: Copy, step: Step, action: Action, predicted: np.ndarray) -> bool:
        """Add a step to the episode, and return whether its play is over."""
        gamma, max_steps = self.agent.settings.agent.gamma, self.agent.settings.eval.max_steps
        episode.actions.append(action)
        episode.rewards.append(step.reward)
        episode.discounts.append(0.0 if step.terminal else gamma)
        episode.predicted.append(predicted[0 if self.agent.spaces.is_continuous else action].copy())
        capped = step.length >= max_steps
        if episode.last_step is None:
            if self.keeps_steps:
                episode.steps.append(step)
            if not (step.done or capped):
                return False
            episode.score, episode.cut = step.score, capped and not step.terminal
            episode.info = env.call("logged_info") if step.info is None else step.info
            needed = steps_to_know(gamma)
            plays_on = self.may_play_on and step.length < needed <= max_steps
            episode.last_step = step.length + (needed - 1 if plays_on else 0)
        return step.terminal or capped or step.length >= episode.last_step


def _thresholds(agent: Agent, frames: np.ndarray, episodes: list[Episode]) -> torch.Tensor | None:
    """Move each episode's threshold past its last reward. A lost life ends a return, so a new one starts there."""
    if not agent.policy.has_threshold:
        return None
    previous = [episode.threshold if any(episode.discounts[-1:]) else nan for episode in episodes]
    thresholds = agent.threshold(agent.decode(frames), previous, [sum(episode.rewards[-1:]) for episode in episodes])
    for episode, threshold in zip(episodes, thresholds.tolist(), strict=True):
        episode.threshold = threshold
    return thresholds
