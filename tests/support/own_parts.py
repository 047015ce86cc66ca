"""Networks, heads, exploration and callbacks, as a user would bring them."""

import random

import numpy as np
import torch
from pytorch_lightning import Callback
from pytorch_lightning.loggers import CSVLogger
from torch import nn

from distq.algorithms.actor_critic import ActorCritic
from distq.algorithms.q_learning import QLearning
from distq.exploration.base import Exploration
from distq.heads.base import Head
from distq.heads.quantile import Quantile
from distq.maths.distribution import Distribution, midpoints
from distq.maths.losses import quantile_loss

CALLS = []


class Stateful(nn.Module):
    """All that a network may have beyond weights."""

    def __init__(self, observation_space, width=8):
        super().__init__()
        first = nn.utils.parametrizations.spectral_norm(nn.Linear(observation_space.shape[0], width))
        self.layers = nn.Sequential(first, nn.BatchNorm1d(width), nn.Dropout(0.3), nn.LazyLinear(width))
        self.unused = nn.Linear(1, 1)

    def forward(self, x):
        return self.layers(x + (np.random.normal() + random.random()) * 0.01 * self.training)


class Normed(nn.Sequential):
    capturable = True

    def __init__(self, observation_space, dropout=0.0):
        super().__init__(nn.Linear(observation_space.shape[0], 8), nn.BatchNorm1d(8), nn.Dropout(dropout))


class Spy(nn.Module):
    """Keeps what it was given."""

    def __init__(self, observation_space):
        super().__init__()
        self.space = observation_space

    def forward(self, x):
        self.given = x
        leaves = x.values() if isinstance(x, dict) else x if isinstance(x, tuple) else [x]
        return torch.cat([leaf.reshape(leaf.shape[0], -1)[:, :3] for leaf in leaves], 1)


class Unflattened(Spy):
    def forward(self, x):
        return x[:, None]


class Frozen(nn.BatchNorm1d):
    def __init__(self, observation_space):
        super().__init__(observation_space.shape[0])
        self.requires_grad_(False).eval()


class Gaussian(Head):
    capturable = True

    def grid(self, returns):
        return torch.zeros(2)

    def distribution(self, prediction):
        mean, log_deviation = prediction.values.split(1, -1)
        return Distribution.equal(mean + log_deviation.exp() * torch.special.ndtri(midpoints(8, mean)))

    def loss(self, prediction, target):
        return quantile_loss(self.distribution(prediction).atoms, target, kappa=0)


class Capturable(Quantile):
    capturable = True

    def extra_losses(self, prediction, target, step):
        return {"fading": (1 - step / 1000) * torch.ones_like(prediction.values[:, 0])}

    def metrics(self, prediction, target):
        return {"own/step_free": prediction.values[:, 0] * 0 + 7}


class Inherits(Capturable):
    def loss(self, prediction, target):
        CALLS.append(None)
        return super().loss(prediction, target)


class Annealed(Quantile):
    """Says that it is capturable, although Python changes its weight."""

    capturable = True

    def loss(self, prediction, target):
        CALLS.append(None)
        return super().loss(prediction, target) * 0 + len(CALLS)


class Summed(Quantile):
    def loss(self, prediction, target):
        return super().loss(prediction, target).sum()


class Holding(Quantile):
    def model_post_init(self, context):
        self.__dict__["mixer"] = nn.Linear(2, 2)


class Remembering:
    """A module, a buffer, a number and a tensor, on all of which the loss depends."""

    def __init__(self, *args, weight=1.0, **kwargs):
        super().__init__(*args, **kwargs)
        self.model, self.weight, self.calls, self.drift = nn.Linear(1, 1), weight, 0, torch.zeros(())
        self.register_buffer("total", torch.zeros(()))

    def loss(self, batch):
        self.calls += 1
        self.total += batch.reward.mean() / 100
        self.drift = self.drift + torch.randn(()) / 10
        error = (self.model(batch.reward[:, None]) - 5).square().mean()
        self.log("model/error", error)
        factor = (self.total.clone() + self.drift + error.detach() + self.calls).sin().abs()
        return factor * super().loss(batch) + self.weight * error


class RememberingQ(Remembering, QLearning):
    pass


class RememberingActor(Remembering, ActorCritic):
    pass


class Unsummed(QLearning):
    def loss(self, batch):
        return super().loss(batch).expand(2)


class WithArray(QLearning):
    def after_update(self):
        self.counts = np.zeros(2)


class Cycling(Exploration):
    def choose(self, situation, decide):
        situation.state["turn"] = situation.state.get("turn", 0) + 1
        return np.full(situation.envs, situation.state["turn"] // 7 % situation.actions)


class Sampling(Exploration):
    def choose(self, situation, decide):
        return torch.distributions.Categorical(logits=decide().scores).sample()


class Counting(Quantile):
    _calls: int = 0

    def loss(self, prediction, target):
        self._calls += 1
        return super().loss(prediction, target) / self._calls


class Misnamed(Quantile):
    def extra_loss(self, prediction, target, step):
        return {}


class Boastful(Quantile):
    def metrics(self, prediction, target):
        return {"eval/return": prediction.values[:, 0]}


class Listed(Spy):
    def __init__(self, observation_space):
        super().__init__(observation_space)
        self.layers = [nn.Linear(4, 4)]


class Wild(Exploration):
    def choose(self, situation, decide):
        return decide().scores.max(1).values


class Watcher(Callback):
    def __init__(self):
        self.events, self.updates = [], 0

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.events.append(
            (trainer.global_step, all(weight.grad is not None for weight in module.algorithm.online.parameters()))
        )

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.updates += 1
        module.log("own/updates", float(self.updates))

    def state_dict(self):
        return {"updates": self.updates}

    def load_state_dict(self, state):
        self.updates = state["updates"]


class Shrinker(Callback):
    def on_train_batch_end(self, trainer, module, *args):
        for weight in module.algorithm.online.parameters():
            weight.data.mul_(0.99).add_(0.001 * torch.randn_like(weight) * module.current_epoch)


class Hoarder(Callback):
    def state_dict(self):
        return {"array": np.zeros(2)}


class BrokenLogger(CSVLogger):
    def log_metrics(self, metrics, step=None):
        raise ConnectionError


class Twinned(QLearning):
    """It trains a second network on the same target, and has a phase."""

    def __init__(self, parts):
        super().__init__(parts)
        self.twins, self.phase = torch.nn.ModuleList([parts.build_network()]), ("first", None)

    def loss(self, batch):
        self.phase = ("later", self.updates)
        twin = self.twins[0](batch.observation).select(batch.action)
        return super().loss(batch) + self.head_loss(twin, self.compute_target(batch), batch.weight)


class Growing(QLearning):
    def after_update(self):
        self.late = torch.nn.Linear(1, 1)
