"""Networks that also learn what a log's own policy does, and keep to what it supports."""

from math import log
from typing import Any

import torch
from torch import Tensor, nn

from distq.envs.observations import Observation, extended
from distq.maths.randomness import Noise
from distq.networks.actor_critic import HIGHEST_LOG_SIGMA, LOWEST_LOG_SIGMA, ActorCriticNetwork
from distq.networks.layers import MLP
from distq.networks.network import Network, Prediction, QNetwork

UNSUPPORTED = "unsupported"  # the extra of a prediction that is 1 for each action that control must not take
WIDTH = 64  # a wider model would sooner learn a small log's actions by heart
RARE = 0.05  # of a uniform policy's probability, under which the log hardly has an action
REACH, FAR = 1.5, 3.0  # standard deviations from the logged mean: where an actor stops, and where the log thins out


class Behaviour(nn.Module):
    """From a network's features, without any threshold, to the parameters of the logged actions' distribution."""

    def __init__(self, network: Network, outputs: int) -> None:
        super().__init__()
        self.inputs = network.feature_size - network.takes_threshold
        hidden = [network.layers.dense(self.inputs, WIDTH), network.layers.dense(WIDTH, WIDTH)]
        self.mlp = MLP(hidden, nn.Linear(WIDTH, outputs))

    def forward(self, features: Tensor) -> Tensor:
        return self.mlp(features[:, : self.inputs].detach().float())


class SupportedQNetwork(QNetwork):
    """Marks the actions that the log is unlikely to have taken, much as discrete BCQ does (Fujimoto et al. 2019)."""

    def __init__(self, *args: Any, support: float) -> None:
        """`support` is the least probability of an action, as a share of a uniform policy's."""
        super().__init__(*args)
        self.support, self.behaviour = support, Behaviour(self, self.layers.actions)

    def forward(self, observation: Observation, noise: Noise | None = None) -> Prediction:
        features = self.features(observation)
        with self.precision():
            prediction = self.finished(self.output(self.hidden(features), self.grid, noise))
        if not self.support:
            return prediction
        with torch.no_grad():
            unsupported = self._log_probabilities(observation, features) < log(self.support / self.layers.actions)
        return prediction._replace(extras={**prediction.extras, UNSUPPORTED: unsupported[..., None]})

    def behaviour_loss(self, observation: Observation, action: Tensor) -> Tensor:
        """Return the negative log-likelihood (batch,) of these actions under the logging policy."""
        return -self._log_probabilities(observation, self.features(observation)).gather(1, action[:, None])[:, 0]

    def is_rare(self, observation: Observation, action: Tensor) -> Tensor:
        return self.behaviour_loss(observation, action) > -log(RARE / self.layers.actions)

    def _log_probabilities(self, observation: Observation, features: Tensor) -> Tensor:
        """They are among the legal actions, so that at least one of those is always supported."""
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
