"""How an agent chooses its actions: in training, in evaluation, once loaded and once exported."""

from typing import Any

import torch
from torch import Tensor

from distq.envs.observations import Observation
from distq.envs.spaces import Spaces
from distq.exploration.base import Decision
from distq.heads.base import Head
from distq.maths.randomness import Noise
from distq.networks.network import Network, Prediction
from distq.policies.base import Policy


class Acting:
    """A head says what a network's output means, and a policy scores the actions by that."""

    def __init__(self, spaces: Spaces, head: Head, policy: Policy, policy_data: Any, device: torch.device) -> None:
        self.spaces, self.head, self.policy = spaces, head, policy
        self.rule = policy.masked_rule(spaces, policy_data, device)

    def scores(self, observation: Observation, prediction: Prediction) -> Tensor:
        """Return the policy's score of each action, (batch, action). The greedy policy's is Q."""
        return self.rule(observation, self.head.z(prediction))

    def decide(self, network: Network, observation: Observation, noise: Noise, explores: bool = False) -> Decision:
        """Choose an action for each observation. An agent that `explores` draws its actor's and its layers' noise."""
        network_noise = noise if explores else None
        if self.spaces.is_continuous:
            action, prediction = network(observation, noise=network_noise)
        else:
            prediction = network(observation, network_noise)
        z = self.head.z(prediction)
        scores = self.rule(observation, z)
        if not self.spaces.is_continuous:
            action = self.policy.choose(scores, noise)
        return Decision(action, scores, *z.full(), dict(prediction.extras))
