"""Evaluation episodes, on environments and generators of their own."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from math import floor, inf, log

import numpy as np
import torch

from distq.agent.agent import Agent
from distq.envs.masks import random_action
from distq.envs.runner import EnvRunner
from distq.envs.spaces import Action
from distq.evaluation.decisions import Decisions
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive, generator

SIDE_BY_SIDE = 32
UNSEEN_WEIGHT = 0.01  # a return counts as known once what lies beyond the play is discounted below this


def steps_to_know(gamma: float) -> float:
    """How long play must go on after a state for its return to be known."""
    return inf if gamma == 1 else floor(log(UNSEEN_WEIGHT, gamma)) + 1 if gamma else 1


@dataclass
class Episode:
    """`rewards` and `discounts` are as training sees them; `score` is the environment's own.

    Where a time limit comes too soon for any return to be known, play goes on past it. That adds nothing to `score`.
    """

    first_observation: np.ndarray
    score: float = 0.0
    cut: bool = False  # stopped by `eval.max_steps`
    actions: list[Action] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    discounts: list[float] = field(default_factory=list)
    predicted: list[np.ndarray] = field(default_factory=list)  # atoms and probs (2, atom) of each action taken


Watch = Callable[[EnvRunner, Distribution, Action], None]


def play(
    agent: Agent,
    episodes: int,
    seed: int,
    progress: Callable[[int, int], None] = lambda finished, steps: None,
    watch: Watch | None = None,
    render: bool = False,
) -> list[Episode]:
    """Play whole episodes.

    Before each step, `progress` is told how many episodes have finished and how long the current ones are. `watch`
    sees each environment, every action's Z and the action.
    """
    environment = agent.settings.env
    played: list[Episode] = []

    def add(envs: list[EnvRunner]) -> None:
        own_seed, before = derive(seed, Stream.EVALUATION, len(played)), len(played)
        played.extend(_side_by_side(agent, envs, own_seed, lambda done, steps: progress(before + done, steps), watch))

    if not environment.is_independent:
        # One after another on one copy, as the environment's author would play them.
        def episode_seed(index: int) -> int:
            return derive(seed, Stream.EPISODES, index, 0)

        with closing(EnvRunner(environment, agent.spaces, episode_seed, render, agent.settings.seed)) as env:
            for _ in range(episodes):
                add([env])
        return played
    for first in range(0, episodes, SIDE_BY_SIDE):
        with ExitStack() as stack:
            envs = []
            for index in range(first, min(first + SIDE_BY_SIDE, episodes)):
                progress(first, 0)
                seeds = partial(derive, seed, Stream.EPISODES, index)
                envs.append(stack.enter_context(closing(EnvRunner(environment, agent.spaces, seeds, render))))
            add(envs)
    return played


def _side_by_side(
    agent: Agent, envs: list[EnvRunner], seed: int, progress: Callable[[int, int], None], watch: Watch | None
) -> list[Episode]:
    settings = agent.settings
    epsilon = 0.0 if settings.policy.fixed else settings.eval.epsilon
    exploration, noise = generator(seed, Stream.EXPLORATION), Noise(seed, agent.device)
    stacks = np.stack([[env.reset(reseed=True)] * agent.spaces.frame_stack for env in envs])
    episodes, playing = [Episode(stack.copy()) for stack in stacks], list(range(len(envs)))
    decide = Decisions(agent, noise)
    # Only Gymnasium's own environments are known to bear steps past their time limit.
    needed, may_play_on = steps_to_know(settings.agent.gamma), settings.env.is_independent and watch is None
    last_steps: dict[int, float] = {}  # of the episodes that have their score
    with noise.seeding_globals():
        while playing:
            progress(len(envs) - len(playing), envs[playing[0]].length)
            chosen, predictions = zip(*decide(stacks[playing]), strict=True)
            explore, random = exploration.random((2, len(playing)))
            actions = list(chosen)
            for row in np.flatnonzero(explore < epsilon):
                actions[row] = random_action(random[row], agent.spaces.actions, envs[playing[row]].legal)
            moves = list(zip(playing, actions, predictions, strict=True))
            for index, action, predicted in moves:
                if watch is not None:
                    watch(envs[index], Distribution(*torch.from_numpy(predicted).unbind(1)), action)
                envs[index].announce(action)
            for index, action, predicted in moves:
                step, episode = envs[index].step(action), episodes[index]
                stacks[index, :-1], stacks[index, -1] = stacks[index, 1:], step.frame
                episode.actions.append(action)
                episode.rewards.append(step.reward)
                episode.discounts.append(0.0 if step.terminal else settings.agent.gamma)
                episode.predicted.append(predicted[0 if agent.spaces.is_continuous else action].copy())
                length = len(episode.actions)
                capped = length >= settings.eval.max_steps
                if (step.done or capped) and index not in last_steps:
                    episode.score, episode.cut = envs[index].score, capped and not step.terminal
                    plays_on = may_play_on and length < needed <= settings.eval.max_steps
                    last_steps[index] = length + (needed - 1 if plays_on else 0)
                if index in last_steps and (step.terminal or capped or length >= last_steps[index]):
                    playing.remove(index)
    return episodes
