"""Evaluation of the policy that another run learned."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from distq.agent.agent import Agent, load
from distq.envs.observations import Observation
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.maths.distribution import Distribution
from distq.policies.base import FilePolicy, Rule


class Saved(FilePolicy):
    """The policy of the run in the folder `path`. That agent may be a user's code, so it is not captured."""

    def read(self, spaces: Spaces) -> dict[str, Any]:
        try:
            agent = load(Path(self.path))
        except ConfigError as error:
            raise ConfigError(f"policy.path: {error}") from error
        if not spaces.fits(agent.spaces):
            raise ConfigError(f"policy.path: {self.path} was trained on other observations or actions")
        if agent.policy.has_threshold:
            raise ConfigError(f"{self.path} acts by the return so far, and not by the state alone", "policy.path")
        return agent.saved

    def digest(self, data: dict[str, Any]) -> str:
        return data["sha256"]

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        agent = Agent(data, device)

        def probabilities(observation: Observation, z: Distribution) -> Tensor:
            return agent.policy.probabilities(agent.selector.scores(observation, agent.network(observation)))

        return probabilities
