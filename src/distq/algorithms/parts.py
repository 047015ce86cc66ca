"""What an algorithm, or a loaded agent, is built from."""

from dataclasses import dataclass, field
from typing import Any

import torch

from distq.algorithms.config import AgentConfig
from distq.envs.spaces import Spaces
from distq.heads.base import Head
from distq.heads.support import Bounds
from distq.maths.randomness import Stream, derive, seeded
from distq.networks.actor_critic import ActorConfig, ActorCriticNetwork
from distq.networks.behaviour import SupportedActorCriticNetwork, SupportedQNetwork
from distq.networks.network import Network, NetworkConfig, QNetwork
from distq.policies.base import Policy
from distq.policies.greedy import Greedy
from distq.replay.uniform import Replay
from distq.targets.bellman import Bellman


@dataclass(frozen=True)
class Parts:
    spaces: Spaces
    head: Head
    agent: AgentConfig = field(default_factory=AgentConfig)
    network: NetworkConfig = field(default_factory=NetworkConfig)
    actor: ActorConfig = field(default_factory=ActorConfig)
    policy: Policy = field(default_factory=Greedy)
    policy_data: Any = None  # what the policy read from its file
    bellman: Bellman = field(default_factory=Bellman)
    replay: Replay = field(default_factory=Replay)
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    bf16: bool = False
    clips_rewards: bool = False
    takes_threshold: bool | None = None  # whether the network does. By default it does if the policy has one
    support: float | None = None  # with a log, how closely control keeps to its actions. 0 leaves it free

    def build_network(self) -> Network:
        """Return a network on the CPU, whose weights come from the global generator."""
        takes_threshold = self.policy.has_threshold if self.takes_threshold is None else self.takes_threshold
        arguments = self.network, self.spaces, self.head.grid(Bounds()), takes_threshold, self.head.output_layer
        network: Network
        if self.support is None:
            network = ActorCriticNetwork(*arguments, self.actor) if self.spaces.is_continuous else QNetwork(*arguments)
        elif self.spaces.is_continuous:
            network = SupportedActorCriticNetwork(*arguments, self.actor, support=self.support)
        else:
            network = SupportedQNetwork(*arguments, support=self.support)
        network.is_scaled = self.agent.scale_returns and self.head.is_scaled
        network.bf16 = self.bf16
        return network

    def initial_network(self) -> Network:
        """Return a network on the CPU, with the initial weights of this seed."""
        with seeded(derive(self.seed, Stream.WEIGHTS)):
            return self.build_network()
