"""Evaluation of the policy that another run learned."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from distq.agent.agent import Agent, load, weights_sha256
from distq.envs.spaces import Spaces
from distq.errors import BadInput
from distq.maths.distribution import Distribution
from distq.policies.base import FilePolicy, Rule


class Saved(FilePolicy):
    """The policy of the last weights in the run folder `path`."""

    def read(self, spaces: Spaces) -> dict[str, Any]:
        try:
            agent = load(Path(self.path))
        except BadInput as error:
            raise BadInput(f"policy.path: {error}") from error
        if not spaces.fits(agent.spaces):
            raise BadInput(f"policy.path: {self.path} was trained on other observations or actions")
        return agent.saved

    def digest(self, data: dict[str, Any]) -> str:
        return weights_sha256(data["weights"])

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        agent = Agent(data, device)

        def probabilities(observation: Tensor, z: Distribution) -> Tensor:
            def one(own: Tensor) -> Tensor:
                return agent.rule(own, agent.head.distribution(agent.network(own)))

            # Member by member, as each would see it alone.
            return agent.policy.probabilities(torch.cat([one(own.clone()) for own in observation.split(1)]))

        return probabilities
