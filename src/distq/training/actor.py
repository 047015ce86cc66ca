"""One run's training environments, and what it has seen in them."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from distq.envs.game import Game, Step
from distq.envs.spaces import Spaces
from distq.heads.support import Bounds
from distq.maths.randomness import Stream, derive, generator
from distq.maths.returns import discounted
from distq.settings import Settings

PATIENCE = 1000  # steps, after which an episode that has not ended counts towards `seen`


class Actor:
    def __init__(self, settings: Settings, spaces: Spaces) -> None:
        settings.env.check_trainable()
        self.settings, self.spaces, self.gamma = settings, spaces, settings.agent.gamma
        self.games = self._new_games()
        self.exploration = generator(settings.seed, Stream.EXPLORATION)
        self.draws = np.zeros((2, len(self.games)))  # whether to explore, and with which action
        self.rewards: list[list[float]] = [[] for _ in self.games]
        self.seen = Bounds()  # the extremes of the discounted returns so far
        self.scores: list[float] = []  # of the episodes since the last row of metrics

    def step(self, env: int, action: int) -> Step:
        game, rewards = self.games[env], self.rewards[env]
        step = game.step(action)
        rewards.append(step.reward)
        if step.ended:
            self.scores.append(game.score)
        if step.ended or not step.alive or len(rewards) >= PATIENCE:
            # Where play was only cut short, suppose that rewards go on at their average.
            tail = fmean(rewards) / (1 - self.gamma) if step.alive and self.gamma < 1 else 0.0
            returns = discounted(rewards, [self.gamma] * len(rewards), tail)
            self.seen = Bounds(min(self.seen.low, float(returns.min())), max(self.seen.high, float(returns.max())))
            rewards.clear()
        return step

    def state_dict(self) -> dict[str, Any]:
        return {
            "games": [game.state_dict() for game in self.games],
            "exploration": self.exploration.bit_generator.state,
            "draws": self.draws.tolist(),
            "rewards": self.rewards,
            "seen": list(self.seen),
            "scores": self.scores,
        }

    def load_state_dict(self, state: dict[str, Any], pulse: Callable[[], None]) -> dict[int, np.ndarray]:
        """Returns the first frame of a new episode for each environment that did not repeat itself."""
        self.exploration.bit_generator.state = state["exploration"]
        self.draws[:] = state["draws"]
        self.rewards, self.seen, self.scores = state["rewards"], Bounds(*state["seen"]), state["scores"]
        return self._replay(state["games"], pulse)

    def reopen(self, pulse: Callable[[], None]) -> dict[int, np.ndarray]:
        """After `close`, bring new environments to where the old ones were. Returns what `load_state_dict` does."""
        states = [game.state_dict() for game in self.games]
        self.games = self._new_games()
        return self._replay(states, pulse)

    def close(self) -> None:
        for game in self.games:
            game.close()

    def _new_games(self) -> list[Game]:
        env, seed = self.settings.env, self.settings.seed
        seeds = [partial(derive, seed, Stream.EPISODES, index) for index in range(env.num_envs)]
        return [Game(env, self.spaces, own, run_seed=seed) for own in seeds]

    def _replay(self, states: list[dict[str, Any]], pulse: Callable[[], None]) -> dict[int, np.ndarray]:
        restarted = {}
        for env, (game, saved) in enumerate(zip(self.games, states, strict=True)):
            if not game.replay(saved, pulse):
                restarted[env] = game.reset(reseed=True)
                self.rewards[env].clear()
        return restarted
