"""Distributional Q-learning: pick the next action, move its atoms, take the loss."""

import torch
from torch import Tensor

from distq.algorithms.base import Algorithm
from distq.envs.observations import Observation
from distq.exploration.base import Decision
from distq.maths.distribution import Distribution
from distq.networks.modes import evaluating
from distq.networks.network import Prediction, QNetwork
from distq.replay.batch import Batch


class QLearning(Algorithm):
    online: QNetwork
    target: QNetwork

    @torch.no_grad()
    def act(self, observation: Observation) -> Decision:
        with self.acting_noise.seeding_globals(), evaluating(self.acting):
            z = self.head.z(self.acting(observation, self.acting_noise))
            scores = self.rule(observation, z)
            return Decision(self.policy.choose(scores, self.acting_noise), scores, *z.full())

    @torch.no_grad()
    def bootstrap(self, batch: Batch) -> Distribution:
        """r + γZ'(s', a'), (batch, atom)."""
        observation, picker = batch.next_observation, self.online if self.config.double else self.target
        picked_by = valued_by = self.target(observation, self.noise)
        with evaluating(picker):
            if self.head.draws_grid:  # if one draw of τ picked and valued the action, risky ones would be overrated
                picked_by = picker(observation)
            elif self.config.double:
                picked_by = picker(observation, self.noise)
        next_action = self.policy.choose(self.scores(observation, picked_by), self.noise)
        next_z = self.head.z(valued_by.of(next_action))
        reward = self.bellman.reward(batch, next_action, lambda each: self.scores(each, self.target(each)))
        return Distribution(reward[:, None] + batch.discount[:, None] * next_z.atoms, next_z.probs)

    def loss(self, batch: Batch, moved: Distribution) -> tuple[Tensor, Tensor | None]:
        prediction = self.online(batch.observation, self.noise).of(batch.action)
        return self.head_loss(prediction, batch, moved)

    def scores(self, observation: Observation, prediction: Prediction) -> Tensor:
        """What the policy makes of each action, (batch, action). For the greedy one it is Q."""
        return self.rule(observation, self.head.z(prediction))
