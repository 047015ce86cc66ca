"""Continuous actions: the critic learns Z as Q-learning does, and an actor takes the place of the argmax."""

import torch
from torch import Tensor

from distq.algorithms.base import Algorithm
from distq.envs.observations import Observation
from distq.maths.distribution import Distribution, lower_of, mixture
from distq.networks.actor_critic import ActorCriticNetwork
from distq.networks.modes import evaluating
from distq.networks.network import Prediction
from distq.replay.batch import Batch


class ActorCritic(Algorithm):
    """By default the actor's entropy only explores. It stays out of the target, so Z is that of the real return.

    An actor finds the errors of a critic that it climbs. Twin critics resist that, since the lower one counts in their
    target too (Fujimoto et al. 2018). That biases them, so they only guide the actor, and are never reported as Z.
    Then only they learn from n-step returns, which are quicker but were earned with the actor's noise.
    """

    capturable = True
    is_continuous = True

    online: ActorCriticNetwork
    target: ActorCriticNetwork
    uses_twins = False  # whether the methods below work on the twins now, and not on the critics

    def loss(self, batch: Batch) -> Tensor:
        batch = self.with_thresholds(batch)
        features = self.online.features(batch.observation)
        takes_first_steps = self.parts.actor.needs_first_steps(self.config.n_step)
        loss = self.critic_loss(batch.first_steps() if takes_first_steps else batch, features)
        if self.policy.fixed:
            return loss
        self.uses_twins = self.parts.actor.twins
        if self.uses_twins:
            loss = loss + self.critic_loss(batch, features)
        loss = loss + self.actor_loss(batch.observation, features.detach())
        self.uses_twins = False
        return loss

    def critic_loss(self, batch: Batch, features: Tensor) -> Tensor:
        target_z = self.compute_target(batch)
        predictions = self.online.predict(features, batch.action, self.noise, twins=self.uses_twins)
        first, *others = (self.head_loss(each.squeeze_action(), target_z, batch.weight) for each in predictions)
        return sum(others, first)

    @torch.no_grad()
    def compute_target(self, batch: Batch) -> Distribution:
        """Return r + γZ'(s', a'), (batch, atom)."""
        config, actor, reward = self.parts.actor, self.online.actor, batch.reward
        features = self.target.features(batch.next_observation)
        if self.policy.fixed:
            next_action = self.policy.continuous_action(self.parts.spaces, batch.next_observation)
        elif config.entropy_bonus:
            next_action, log_density = actor.draw(features, self.noise)
            reward = reward - batch.discount * self.online.scale * actor.log_temperature.exp() * log_density
        else:
            next_action = actor(features)
        assert next_action is not None
        predictions = self.target.predict(features, next_action, self.noise, twins=self.uses_twins)
        next_z = self.pooled([prediction.squeeze_action() for prediction in predictions])
        if config.drop:
            next_z = next_z.without_top(config.drop)
        return next_z.moved(reward, batch.discount)

    def predicted_z(self, observation: Observation, action: Tensor) -> Distribution:
        return self.head.z(self.target(observation, action)[1].squeeze_action())

    def actor_loss(self, observation: Observation, features: Tensor) -> Tensor:
        """Return the loss that raises the policy's score of Z and tunes the temperature to the target entropy."""
        actor = self.online.actor
        action, log_density = actor.draw(features, self.noise)
        with evaluating(self.online.twins if self.uses_twins else self.online.critics):
            z = self.pooled(self.online.predict(features, action, self.noise, frozen=True, twins=self.uses_twins))
        temperature = actor.log_temperature.detach().exp()
        loss = temperature * log_density - self.chooser.rule(observation, z)[:, 0] / self.online.scale
        entropy = -log_density.detach()
        excess = entropy - self.parts.actor.target_entropy * action.shape[1]
        self.metrics.add({"actor/loss": loss, "actor/entropy": entropy, "actor/temperature": temperature})
        return (loss + actor.log_temperature * excess).mean(0)

    def pooled(self, predictions: list[Prediction]) -> Distribution:
        """Return the mixture of the critics' Z, or that of the twin whose mean is lower."""
        distributions = [self.head.z(prediction) for prediction in predictions]
        return lower_of(*distributions) if self.uses_twins else mixture(distributions)
