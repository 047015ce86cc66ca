"""A cache of an agent's decisions in evaluation."""

import numpy as np
import torch
from torch import Tensor

from distq.agent.agent import Agent
from distq.envs.spaces import Action
from distq.maths.randomness import Noise

LARGE = 10_000  # bytes of an observation, from which a forward pass costs far more than a lookup
CACHE_SIZE = 2000  # observations


class Decisions:
    """Caches decisions by observation, since a stuck game shows the same few screens until its time is up."""

    def __init__(self, agent: Agent, noise: Noise) -> None:
        self.agent, self.noise = agent, noise
        # A fixed policy draws its actions, and a user's code may draw too.
        is_deterministic = (
            not (agent.policy.fixed or agent.policy.has_threshold) and agent.settings.has_only_capturable_parts
        )
        self.uses_cache = is_deterministic and agent.spaces.frame_stack * agent.spaces.frame_bytes >= LARGE
        self.cache: dict[bytes, tuple[Action, np.ndarray]] = {}

    def __call__(self, frames: np.ndarray, thresholds: Tensor | None = None) -> list[tuple[Action, np.ndarray]]:
        """Return the action and Z (action, 2, atom) for each encoded observation (batch, stack, byte)."""
        if not self.uses_cache:
            return self._decide(frames, thresholds)
        if len(self.cache) > CACHE_SIZE:
            self.cache.clear()
        keys = [observation.tobytes() for observation in frames]
        if new := {key: row for row, key in enumerate(keys) if key not in self.cache}:
            self.cache.update(zip(new, self._decide(frames[list(new.values())]), strict=True))
        return [self.cache[key] for key in keys]

    def _decide(self, frames: np.ndarray, thresholds: Tensor | None = None) -> list[tuple[Action, np.ndarray]]:
        actions, z = self.agent.decide(self.agent.decode(frames), self.noise, thresholds)
        return list(zip(actions.tolist(), torch.stack(z, -2).cpu().numpy(), strict=True))
