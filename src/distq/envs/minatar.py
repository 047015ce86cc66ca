"""MinAtar (Young and Tian 2019), with all six actions, as its paper has them."""

from importlib.util import find_spec
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from pydantic import field_validator

from distq.envs.base import Environment
from distq.errors import ConfigError, nearest

GAMES = ("asterix", "breakout", "freeway", "seaquest", "space_invaders")


class MinAtar(Environment):
    reseed_after: ClassVar[int] = 1000  # seeding costs more than an early episode does
    key: ClassVar[str] = "game"
    self_contained: ClassVar[bool] = True

    game: str

    @field_validator("game")
    @classmethod
    def _known(cls, game: str) -> str:
        if game not in GAMES:
            raise ConfigError(f"no MinAtar game is called {game}.{nearest(game, GAMES, cutoff=0)}")
        return game

    def make(self, render: bool = False) -> gym.Env:
        if find_spec("minatar") is None:
            raise ConfigError('MinAtar is an optional extra: run `pip install minatar`, or `pip install ".[minatar]"`')
        from minatar.gym import BaseEnv

        return _Seeded(BaseEnv(self.game, render_mode="rgb_array"))


class _Seeded(gym.Wrapper):
    """Forgets the sticky action at a reset, so that an episode depends only on its seed and its actions."""

    env: Any

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.env.game.last_action = 0
        return self.env.reset(seed=seed)

    def render(self) -> Any:
        return (255 * self.env.render()).astype(np.uint8)
