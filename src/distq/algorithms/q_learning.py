"""Distributional Q-learning: pick the next action, move its atoms, and take the head's loss."""

import torch
from torch import Tensor

from distq.algorithms.base import Algorithm
from distq.envs.observations import Observation
from distq.maths.distribution import Distribution
from distq.networks.modes import evaluating
from distq.networks.network import QNetwork
from distq.replay.batch import Batch


class QLearning(Algorithm):
    capturable = True
    is_continuous = False

    online: QNetwork
    target: QNetwork

    def loss(self, batch: Batch) -> Tensor:
        batch = self.with_thresholds(batch)
        target_z = self.compute_target(batch)
        prediction = self.online(batch.observation, self.noise).select(batch.action)
        return self.head_loss(prediction, target_z, batch.weight)

    @torch.no_grad()
    def compute_target(self, batch: Batch) -> Distribution:
        """Return r + γZ'(s', a'), (batch, atom)."""
        next_action, next_z = self.next_z(batch.next_observation)
        reward = self.parts.bellman.reward(batch, next_action, self._target_scores)
        return next_z.moved(reward, batch.discount)

    @torch.no_grad()
    def next_z(self, observation: Observation) -> tuple[Tensor, Distribution]:
        """Return the policy's action (batch,) in each state, and the target network's Z (batch, atom) of it."""
        picker = self.online if self.config.double else self.target
        picked_by = valued_by = self.target(observation, self.noise)
        with evaluating(picker):
            if self.head.draws_grid:  # if one draw of τ picked and valued the action, risky ones would be overrated
                picked_by = picker(observation)
            elif self.config.double:
                picked_by = picker(observation, self.noise)
        action = self.policy.choose(self.chooser.scores(observation, picked_by), self.noise)
        return action, self.head.z(valued_by.select(action))

    def predicted_z(self, observation: Observation, action: Tensor) -> Distribution:
        return self.head.z(self.target(observation).select(action))

    def _target_scores(self, observation: Observation) -> Tensor:
        return self.chooser.scores(observation, self.target(observation))
