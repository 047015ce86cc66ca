"""Networks that also learn what a log's own policy does, and keep to what it supports."""

from functools import partial
from math import log
from typing import Any

import torch
from torch import Tensor, nn

from distq.envs.observations import Observation, extended
from distq.maths.randomness import Noise
from distq.networks.actor_critic import HIGHEST_LOG_SIGMA, LOWEST_LOG_SIGMA, ActorCriticNetwork
from distq.networks.layers import MLP
from distq.networks.network import Network, Prediction, QNetwork

WIDTH = 64  # a wider model would sooner learn a small log's actions by heart
RARE = 0.05  # of a uniform policy's probability, under which the log hardly has an action
REACH, FAR = 1.5, 3.0  # standard deviations from the logged mean: where an actor stops, and where the log thins out


class Behaviour(nn.Module):
    """Predicts the distribution of the logged actions from a network's features, without any threshold."""

    caution: Tensor  # the return that an action must promise for each factor of e by which it is rarer

    def __init__(self, network: Network, outputs: int) -> None:
        super().__init__()
        self.inputs = network.feature_size - network.takes_threshold
        hidden = [network.layers.dense(self.inputs, WIDTH), network.layers.dense(WIDTH, WIDTH)]
        self.mlp = MLP(hidden, nn.Linear(WIDTH, outputs))
        self.register_buffer("caution", torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        return self.mlp(features[:, : self.inputs].detach().float())


class SupportedQNetwork(QNetwork):
    """Rules out actions that the log hardly has, like discrete BCQ (Fujimoto et al. 2019), and penalises rare ones.

    Without the penalty, the best of several poorly known actions wins by its error alone. Both only affect which
    action is chosen, so Z stays that of the real return.
    """

    def __init__(self, *args: Any, support: float) -> None:
        """`support` is the least probability of an action, as a share of the likeliest one's."""
        super().__init__(*args)
        self.support, self.behaviour = support, Behaviour(self, self.layers.actions)

    def forward(self, observation: Observation, noise: Noise | None = None) -> Prediction:
        features = self.features(observation)
        with self.precision():
            prediction = self.finished(self.output(self.hidden(features), self.grid, noise))
        # Most predictions choose no action, so the model of the log runs only on request.
        return prediction._replace(restraint=partial(self._restraint, observation, features) if self.support else None)

    def behaviour_loss(self, observation: Observation, action: Tensor) -> Tensor:
        """Return the negative log-likelihood (batch,) of these actions under the logging policy."""
        return -self._log_probabilities(observation, self.features(observation)).gather(1, action[:, None])[:, 0]

    def is_rare(self, observation: Observation, action: Tensor) -> Tensor:
        return self.behaviour_loss(observation, action) > -log(RARE / self.layers.actions)

    @torch.no_grad()
    def _restraint(self, observation: Observation, features: Tensor) -> tuple[Tensor, Tensor]:
        logged, rarest = self._log_probabilities(observation, features), -log(self.support)
        rarity = logged.amax(1, keepdim=True) - logged
        return rarity > rarest, self.behaviour.caution * rarity.clamp(max=rarest)

    def _log_probabilities(self, observation: Observation, features: Tensor) -> Tensor:
        """Return them (batch, action) among the legal actions, so that one of those is always supported."""
        logits, mask = self.behaviour(features), extended(observation).mask
        return (logits if mask is None else logits.masked_fill(mask == 0, -1e9)).log_softmax(-1)


class NearbyActor(nn.Module):
    """Maps an actor's range onto `REACH` standard deviations around the logged actions' mean."""

    def __init__(self, actor: Any, behaviour: Behaviour, is_free: bool) -> None:
        super().__init__()
        self.within, self.behaviour, self.is_free = actor, behaviour, is_free

    @property
    def log_temperature(self) -> Tensor:
        return self.within.log_temperature

    def forward(self, features: Tensor) -> Tensor:
        return self._nearby(features, self.within(features))

    def draw(self, features: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        action, log_density = self.within.draw(features, noise)
        return self._nearby(features, action), log_density

    def logged(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the standard deviation (batch, dimension) of the logged actions."""
        mean, spread = self.behaviour(features).chunk(2, -1)
        return mean, (LOWEST_LOG_SIGMA + (HIGHEST_LOG_SIGMA - LOWEST_LOG_SIGMA) * spread.sigmoid()).exp()

    def _nearby(self, features: Tensor, action: Tensor) -> Tensor:
        if self.is_free:
            return action
        with torch.no_grad():
            mean, deviation = self.logged(features)
            low, high = (mean - REACH * deviation).clamp(-1, 1), (mean + REACH * deviation).clamp(-1, 1)
        return low + (action + 1) / 2 * (high - low)


class SupportedActorCriticNetwork(ActorCriticNetwork):
    actor: Any

    def __init__(self, *args: Any, support: float) -> None:
        """With a `support` of 0 the actor is free."""
        super().__init__(*args)
        behaviour = Behaviour(self, self.actor.mlp.output.out_features)
        self.actor = NearbyActor(self.actor, behaviour, is_free=not support)

    def behaviour_loss(self, observation: Observation, action: Tensor) -> Tensor:
        """Return the negative log-likelihood (batch,) of these actions under the logging policy, less a constant."""
        mean, deviation = self.actor.logged(self.features(observation))
        return (((action - mean) / deviation).square() / 2 + deviation.log()).sum(-1)

    def is_rare(self, observation: Observation, action: Tensor) -> Tensor:
        mean, deviation = self.actor.logged(self.features(observation))
        return ((action - mean).abs() > FAR * deviation).any(-1)
