"""How an agent chooses its actions: in training, in evaluation, once loaded and once exported."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from distq.algorithms.parts import Parts
from distq.envs.observations import Observation, with_threshold
from distq.exploration.base import Decision
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise
from distq.networks.modes import evaluating
from distq.networks.network import Network, Prediction
from distq.policies.utility import Utility
from distq.replay.buffer import ReplayBuffer
from distq.replay.frames import send

FURTHEST = 100  # times Z's largest atom, beyond which a threshold would only cost float32 its precision


class ActionSelector:
    """A head says what a network's output means, and a policy scores the actions by that."""

    def __init__(self, parts: Parts) -> None:
        self.spaces, self.head, self.policy = parts.spaces, parts.head, parts.policy
        self.gamma, self.clips_rewards = parts.agent.gamma, parts.clips_rewards
        self.rule = self.policy.masked_rule(parts.spaces, parts.policy_data, parts.device)

    def scores(self, observation: Observation, prediction: Prediction) -> Tensor:
        """Return the policy's score of each action, (batch, action). The greedy policy's is Q."""
        return self._scores(observation, self.head.z(prediction), prediction)

    def decide(
        self,
        network: Network,
        observation: Observation,
        noise: Noise,
        threshold: Tensor | None = None,
        explores: bool = False,
    ) -> Decision:
        """Choose an action for each observation. An agent that `explores` draws its actor's and its layers' noise."""
        if threshold is not None and network.takes_threshold:
            threshold = network.within_range(threshold)
            observation = with_threshold(observation, threshold)
        action, prediction = self._predict(network, observation, noise if explores else None)
        z = self.head.z(prediction)
        if threshold is not None and not network.takes_threshold:  # it learned without one, and goes by its own Z
            limit = FURTHEST * z.full().atoms.flatten(1).abs().amax(1)
            observation = with_threshold(observation, threshold.clamp(-limit, limit))
        scores = self._scores(observation, z, prediction)
        if action is None:
            action = self.policy.choose(scores, noise)
        return Decision(action, scores, *z.full(), dict(prediction.extras))

    def threshold(self, network: Network, observation: Observation, previous: Tensor, reward: Tensor) -> Tensor:
        """Return the thresholds (batch,) after `reward`. A `previous` threshold of NaN starts an episode."""
        reward = reward.clamp(-1, 1) if self.clips_rewards else reward
        threshold = ((previous - reward) / max(self.gamma, 1e-6)).clamp(-1e30, 1e30)
        starts = previous.isnan()
        if torch.compiler.is_exporting() or starts.any():
            return torch.where(starts, self._first_threshold(network, observation, starts.shape[0]), threshold)
        return threshold

    def _scores(self, observation: Observation, z: Distribution, prediction: Prediction) -> Tensor:
        """An agent that learned from a log keeps to the actions that the log supports."""
        if prediction.restraint is None:
            return self.rule(observation, z)
        is_unsupported, penalty = prediction.restraint()
        scores = self.rule(observation, Distribution(z.atoms - penalty[..., None], z.probs))
        return scores.masked_fill(is_unsupported, -torch.inf)

    def _first_threshold(self, network: Network, observation: Observation, batch_size: int) -> Tensor:
        assert isinstance(self.policy, Utility)
        if network.takes_threshold:
            low, high = (end.expand(batch_size, 1) for end in network.threshold_range)
        else:
            atoms = self.head.z(self._predict(network, observation, None)[1]).full().atoms.flatten(1)
            low, high = atoms.amin(1, keepdim=True), atoms.amax(1, keepdim=True)

        def expected_utility(thresholds: Tensor) -> Tensor:
            count = thresholds.shape[1]
            repeated = tree_map_only(Tensor, lambda leaf: leaf.repeat_interleave(count, 0), observation)
            repeated = with_threshold(repeated, thresholds.flatten())
            return self.scores(repeated, self._predict(network, repeated, None)[1]).amax(1).view(-1, count)

        return self.policy.first_threshold(expected_utility, low, high)

    def _predict(
        self, network: Network, observation: Observation, noise: Noise | None
    ) -> tuple[Tensor | None, Prediction]:
        """Return the actor's action and its prediction or, for discrete actions, None and the prediction of all."""
        if self.spaces.is_continuous:
            return network(observation, self.policy.continuous_action(self.spaces, observation), noise)
        return None, network(observation, noise)


class Thresholds:
    """The return that each training environment's episode still needs."""

    def __init__(self, chooser: ActionSelector, network: Network) -> None:
        self.chooser, self.network = chooser, network
        self.values: list[float] = []
        self.step = -1  # at which they hold

    @torch.no_grad()
    def follow(self, replay: ReplayBuffer, observation: Observation) -> Tensor:
        """Return the thresholds now. They start afresh if they are not those of the previous step."""
        previous, rewards = np.full(replay.envs, np.nan, np.float32), np.zeros(replay.envs, np.float32)
        if self.values and self.step == replay.steps - replay.envs:
            rewards, ended = replay.last_rewards()
            previous[~ended] = np.array(self.values)[~ended]
        given = (send(array, replay.device) for array in (previous, rewards))
        with evaluating(self.network):
            thresholds = self.chooser.threshold(self.network, observation, *given)
        self.values, self.step = thresholds.tolist(), replay.steps
        return thresholds

    def state_dict(self) -> dict[str, Any]:
        return {"values": self.values, "step": self.step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.values, self.step = state["values"], state["step"]
