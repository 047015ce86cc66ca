"""Continuous actions: the critic learns Z as Q-learning does, and an actor takes the place of the argmax."""

import torch
from torch import Tensor

from distq.algorithms.base import Algorithm
from distq.envs.observations import Observation
from distq.exploration.base import Decision
from distq.maths.distribution import Distribution, mixture
from distq.networks.actor_critic import ActorCriticNetwork
from distq.networks.modes import evaluating
from distq.networks.network import Prediction
from distq.replay.batch import Batch


class ActorCritic(Algorithm):
    """By default the actor's entropy only explores. It stays out of the target, so Z is that of the real return."""

    online: ActorCriticNetwork
    target: ActorCriticNetwork

    @torch.no_grad()
    def act(self, observation: Observation) -> Decision:
        with self.acting_noise.seeding_globals(), evaluating(self.acting):
            features = self.acting.features(observation)
            action, _ = self.acting.actor.draw(features, self.acting_noise)
            z = self.pooled(self.acting.predict(features, action))
            return Decision(action, self.rule(observation, z), *z.full())

    @torch.no_grad()
    def bootstrap(self, batch: Batch) -> Distribution:
        config, features = self.settings.actor, self.target.features(batch.next_observation)
        actor, reward = self.online.actor, batch.reward
        if config.entropy_bonus:
            next_action, log_density = actor.draw(features, self.noise)
            reward = reward - batch.discount * self.online.scale * actor.log_temperature.exp() * log_density
        else:
            next_action = actor(features)
        next_z = self.pooled([each.only() for each in self.target.predict(features, next_action, self.noise)])
        if config.drop:
            next_z = next_z.without_top(config.drop)
        return Distribution(reward[:, None] + batch.discount[:, None] * next_z.atoms, next_z.probs)

    def loss(self, batch: Batch, moved: Distribution) -> tuple[Tensor, Tensor | None]:
        features = self.online.features(batch.observation)
        predictions = self.online.predict(features, batch.action, self.noise)
        losses, priorities = zip(*(self.head_loss(each.only(), batch, moved) for each in predictions), strict=True)
        return sum(losses, self.actor_loss(batch.observation, features.detach())), priorities[0]

    def actor_loss(self, observation: Observation, features: Tensor) -> Tensor:
        """The actor climbs the policy's score of Z, such as its mean, and the temperature holds its entropy."""
        actor = self.online.actor
        action, log_density = actor.draw(features, self.noise)
        with evaluating(self.online.critics):
            z = self.pooled(self.online.predict(features, action, self.noise, frozen=True))
        temperature = actor.log_temperature.detach().exp()
        loss = temperature * log_density - self.rule(observation, z)[:, 0] / self.online.scale
        entropy = -log_density.detach()
        excess = entropy - self.settings.actor.target_entropy * action.shape[1]
        self.metrics.add({"actor/loss": loss, "actor/entropy": entropy, "actor/temperature": temperature})
        return (loss + actor.log_temperature * excess).mean(0)

    def pooled(self, predictions: list[Prediction]) -> Distribution:
        return mixture([self.head.z(each) for each in predictions])
