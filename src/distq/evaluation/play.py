"""Evaluation episodes, on environments and generators of their own."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from distq.agent.agent import Agent
from distq.envs.game import Game
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive, generator

SIDE_BY_SIDE = 32


@dataclass
class Episode:
    """`rewards` and `discounts` are as training sees them; `score` is the game's own."""

    first_observation: np.ndarray
    score: float = 0.0
    cut: bool = False  # stopped by `eval.max_steps`
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    discounts: list[float] = field(default_factory=list)
    beliefs: list[np.ndarray] = field(default_factory=list)  # atoms and probs (2, atom) of each action taken


def play(
    agent: Agent,
    episodes: int,
    seed: int,
    pulse: Callable[[], None] = lambda: None,
    watch: Callable[[Game, Distribution, int], None] | None = None,
    render: bool = False,
) -> list[Episode]:
    """Play whole episodes. `watch` sees each game, every action's Z and the action, before each step."""
    environment, played = agent.settings.env, []
    if not environment.is_independent:
        # One after another on one copy, as the environment's author would play them.
        def episode_seed(index: int) -> int:
            return derive(seed, Stream.EPISODES, index, 0)

        with closing(Game(environment, agent.spaces, episode_seed, render, agent.settings.seed)) as game:
            for index in range(episodes):
                played += _side_by_side(agent, [game], derive(seed, Stream.EVALUATION, index), pulse, watch)
        return played
    for first in range(0, episodes, SIDE_BY_SIDE):
        with ExitStack() as stack:
            games = []
            for index in range(first, min(first + SIDE_BY_SIDE, episodes)):
                pulse()
                seeds = partial(derive, seed, Stream.EPISODES, index)
                games.append(stack.enter_context(closing(Game(environment, agent.spaces, seeds, render))))
            played += _side_by_side(agent, games, derive(seed, Stream.EVALUATION, first), pulse, watch)
    return played


def _side_by_side(
    agent: Agent,
    games: list[Game],
    seed: int,
    pulse: Callable[[], None],
    watch: Callable[[Game, Distribution, int], None] | None,
) -> list[Episode]:
    settings = agent.settings
    epsilon = 0.0 if settings.policy.fixed else settings.eval.epsilon
    exploration, noise = generator(seed, Stream.EXPLORATION), Noise([seed], agent.device)
    stacks = np.stack([[game.reset(reseed=True)] * agent.spaces.frame_stack for game in games])
    episodes = [Episode(stack.copy()) for stack in stacks]
    playing = list(range(len(games)))
    while playing:
        pulse()
        chosen, prediction = agent.decide(torch.from_numpy(stacks[playing])[None].to(agent.device), noise)
        explore, random = exploration.random((2, len(playing)))
        actions = np.where(explore < epsilon, random * agent.spaces.actions, chosen[0].cpu().numpy()).astype(int)
        beliefs = torch.stack(agent.belief(prediction), -2)[0].cpu().numpy()
        moves = list(zip(playing, actions.tolist(), beliefs, strict=True))
        for index, action, belief in moves:
            if watch is not None:
                watch(games[index], Distribution(*torch.from_numpy(belief).unbind(1)), action)
            games[index].announce(action)
        for index, action, belief in moves:
            step, episode = games[index].step(action), episodes[index]
            stacks[index, :-1], stacks[index, -1] = stacks[index, 1:], step.frame
            episode.actions.append(action)
            episode.rewards.append(step.reward)
            episode.discounts.append(settings.agent.gamma * step.alive)
            episode.beliefs.append(belief[action].copy())
            capped = len(episode.actions) >= settings.eval.max_steps
            if step.ended or capped:
                episode.score, episode.cut = games[index].score, capped and step.alive
                playing.remove(index)
    return episodes
