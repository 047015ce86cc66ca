"""A user's environment, made to depend on its seeds alone and to return plain values."""

from collections.abc import Callable
from typing import Any, Self

import gymnasium as gym

from distq.envs.api import number
from distq.envs.generators import Generators


class Isolated(gym.Wrapper):
    """Each call runs with this copy's own `Generators`, which a seeded reset seeds."""

    def __init__(self, env: gym.Env, generators: Generators) -> None:
        super().__init__(env)
        self.generators = generators

    @classmethod
    def build(cls, make: Callable[[], gym.Env], creator: Any, seed: int) -> Self:
        """Copies with one `seed` draw the same in their constructors, so a maze made there is the same maze."""
        generators = Generators()
        generators.adopt(creator)
        with generators.building(seed):
            env = make()
        generators.adopt(env)
        return cls(env, generators)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        with self.generators:
            if seed is not None:
                self.generators.seed(seed)
                gym.Env.reset(self.unwrapped, seed=seed)  # many forget to call super().reset(seed=seed)
            observation, info = self.env.reset(seed=seed)
        return observation, info if isinstance(info, dict) else {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with self.generators:
            observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            observation,
            number(reward, "reward"),
            terminated is not None and bool(number(terminated, "terminated")),
            truncated is not None and bool(number(truncated, "truncated")),
            info if isinstance(info, dict) else {},
        )

    def render(self) -> Any:
        with self.generators:
            return self.env.render()

    def close(self) -> None:
        with self.generators:
            self.env.close()
