"""What every algorithm shares: its networks, the head's loss, the gradient step and the target network."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from distq.algorithms.acting import ActionSelector, Thresholds
from distq.algorithms.metrics import RunningMeans
from distq.algorithms.optimizer import NamedState, OptimizerConfig, RampSchedule, parameter_groups, with_weight_decay
from distq.algorithms.parts import Parts
from distq.algorithms.polyak import average_into
from distq.algorithms.scaling import Scaling
from distq.algorithms.state import StatefulModule
from distq.envs.observations import Observation, with_threshold
from distq.errors import ConfigError
from distq.exploration.base import Decision
from distq.heads.base import Head
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive, seeded
from distq.networks.modes import evaluating
from distq.networks.network import Network, Prediction
from distq.replay.batch import Batch
from distq.storage.folder import refuse_built_in

ANYWHERE = 0.25  # the share of the replayed thresholds that is drawn from their whole range
NEARBY = 0.02  # of that range: the least that the others are scattered by


class Update(NamedTuple):
    """What an update leaves behind."""

    gradients: list[Tensor]  # whose norm is that of the gradient before any clipping
    priority: Tensor | None  # (batch,), if the replay uses it


class Algorithm(StatefulModule, ABC):
    """One agent's way to learn. A subclass writes `loss`, and any module that it sets is trained and saved."""

    is_continuous: ClassVar[bool]  # the kind of action that it is for

    step: Tensor  # the environment steps, at the update under way

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        if parts.spaces.is_continuous != self.is_continuous:
            kind = "continuous" if self.is_continuous else "discrete"
            raise ConfigError(f"{type(self).__name__} is for {kind} actions, which this environment does not have")
        self.parts, self.config, self.head, self.policy = parts, parts.agent, parts.head, parts.policy
        self.online: Any = parts.initial_network().to(parts.device)
        self.target: Any = parts.initial_network().to(parts.device).requires_grad_(False).eval()
        self.chooser = ActionSelector(parts)
        self.thresholds = Thresholds(self.chooser, self.acting)
        self.scaling = Scaling([self.online, self.target], self.head, parts.bellman, self.config.scale_returns)
        self.head_state = HeadState(self.head)
        self.metrics = RunningMeans(parts.device)
        self.noise = Noise(derive(parts.seed, Stream.LEARNING), parts.device)
        self.acting_noise = Noise(derive(parts.seed, Stream.ACTING), parts.device)
        self.register_buffer("step", torch.zeros((), device=parts.device), persistent=False)
        self.updates = self.target_syncs = 0
        self.last_update = Update([], None)

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """Return the scalar that an update minimises."""

    def after_update(self) -> None:
        """Do whatever follows an update, such as a reset. It runs as plain Python, and `self.updates` counts."""

    def log(self, name: str, value: Tensor | float) -> None:
        """Put the mean of this metric's values into the next row of `metrics.csv`."""
        refuse_built_in([name])
        self.metrics.add({name: value if isinstance(value, Tensor) else self.step.new_full((), value)})

    @property
    def acting(self) -> Any:
        """Return the network that acts, is evaluated and is saved: the online one, or its less noisy Polyak average."""
        return self.target if self.config.act_averaged and self.config.target_tau is not None else self.online

    @torch.no_grad()
    def act(self, observation: Observation, threshold: Tensor | None = None) -> Decision:
        with self.acting_noise.seeding_globals(), evaluating(self.acting):
            return self.chooser.decide(self.acting, observation, self.acting_noise, threshold, explores=True)

    @abstractmethod
    def predicted_z(self, observation: Observation, action: Tensor) -> Distribution:
        """Return the target network's Z (batch, atom) of these actions."""

    @torch.no_grad()
    def with_thresholds(self, batch: Batch) -> Batch:
        """Give each sample a new threshold, if the policy has one. It changes no transition, so any will do.

        Most are drawn from around Z, since only there does the threshold decide anything. None depends on the reward.
        """
        if not self.policy.has_threshold:
            return batch
        low, high = self.target.threshold_range
        place, level, choice = self.noise.uniform(3, len(batch.reward))
        anywhere = low + place * (high - low)
        atoms, probs = z = self.predicted_z(with_threshold(batch.observation, anywhere), batch.action).full()
        deviation = (probs * (atoms - z.mean()[:, None]).square()).sum(-1).sqrt()
        nearby = z.sample(level)
        nearby = nearby + self.noise.normal(len(nearby)) * (deviation + NEARBY * (high - low))
        threshold = self.target.within_range(torch.where(choice < ANYWHERE, anywhere, nearby))
        next_threshold = self.target.within_range((threshold - batch.reward) / batch.discount.clamp(min=1e-6))
        return replace(
            batch,
            observation=with_threshold(batch.observation, threshold),
            next_observation=with_threshold(batch.next_observation, next_threshold),
        )

    def head_loss(self, prediction: Prediction, target_z: Distribution, weight: Tensor) -> Tensor:
        """Return the head's mean loss of a prediction (batch, atom) against `target_z`, which is in real units."""
        head, grid = self.head, self.online.grid
        if prediction.scale is not None:
            target_z = Distribution(target_z.atoms / prediction.scale, target_z.probs)
        target = head.target(target_z, grid, self.noise)
        losses = {"train/loss": head.loss(prediction, target)}
        extra_losses = _named("extra_losses", head.extra_losses(prediction, target, self.step))
        losses |= {f"loss/{name}": loss for name, loss in extra_losses.items()}
        with torch.no_grad():
            metrics = {"train/q": head.z(prediction).mean()}
            metrics |= head.diagnostics(target_z, grid) | _named("metrics", head.metrics(prediction, target))
            replay = self.parts.replay
            if replay.uses_priorities and self.last_update.priority is None:
                priority = (head.loss if replay.ranks_by_loss else head.priority)(prediction, target)
                self.last_update = self.last_update._replace(priority=priority)
        _check_shapes(losses | metrics, len(weight))
        losses = {name: weight * loss if loss.dim() else loss for name, loss in losses.items()}
        self.metrics.add(losses | metrics)
        first, *others = losses.values()
        return sum(others, first).mean(0)

    def configure_optimizer(self, config: OptimizerConfig) -> None:
        """Build the optimiser and register every network for scaling, once a subclass has added its modules."""
        groups = parameter_groups(self, self.config.lr, self.head.learning_rates())
        if self.config.weight_decay and config.takes_decay:
            groups = with_weight_decay(groups, self.online.normalized_weights(), self.config.weight_decay)
        optimizer = config.build(groups, self.config.adam_eps)
        self.schedule = RampSchedule(optimizer, self.config.lr_scale)
        self.optimization = NamedState(optimizer, self)
        self.scaling.networks = [module for module in self.modules() if isinstance(module, Network)]
        self.seal()

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        return self.optimization.optimizer

    def update(self, batch: Batch) -> Update:
        """Take one gradient step. Lightning does the same around `training_step`, with its hooks in between."""

        def closure() -> Any:
            loss = self.checked_loss(batch)
            self.optimizer.zero_grad()
            loss.backward()
            self.clip_gradients()
            return loss

        with self.updating():
            self.optimizer.step(closure)
        return self.last_update

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Surround the optimiser's step: seed the global generators before it, and average the target after it."""
        self.last_update = Update([], None)
        with self.noise.seeding_globals():
            yield
        if not self.last_update.gradients:
            raise ConfigError("no weight got a gradient. The loss must depend on one, and `step` must call its closure")
        if self.config.target_tau is not None:
            average_into(self.target, self.online, self.config.target_tau, with_statistics=self.acting is self.target)

    def checked_loss(self, batch: Batch) -> Tensor:
        loss = self.loss(batch)
        if not (isinstance(loss, Tensor) and loss.numel() == 1):
            raise ConfigError(f"loss must return a scalar tensor, and not {_described(loss)}", "algorithm")
        priority = self.last_update.priority
        if self.parts.replay.uses_priorities and (priority is None or priority.shape != batch.weight.shape):
            raise ConfigError(
                "prioritized replay needs a loss whose first head_loss is of the batch itself", "algorithm"
            )
        if self.parts.support is not None:  # here, so that any algorithm keeps to what a log supports
            behaviour_loss = batch.weight * self.online.behaviour_loss(batch.observation, batch.action)
            self.metrics.add({"loss/behaviour": behaviour_loss})
            loss = loss + behaviour_loss.mean(0)
        return loss

    def clip_gradients(self) -> None:
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        if self.config.max_grad_norm is not None:
            gradients = [clip_grad_norm_(weights, self.config.max_grad_norm)]
        self.last_update = self.last_update._replace(gradients=gradients)

    def begin_update(self, step: int) -> None:
        """Advance the counters to the next update, at this environment step, and sync the target if that is due."""
        self.updates += 1
        self.noise.seek(self.updates)
        self.step.fill_(step)
        # A sync that falls on the same step as an update comes after it.
        syncs = (self.config.step_of(self.updates) - 1) // self.config.target_every
        if syncs > self.target_syncs and self.config.target_tau is None:
            self.target.load_state_dict(self.online.state_dict())
        self.target_syncs = syncs

    def end_update(self, step: int) -> None:
        self.schedule.follow(step)
        if type(self).after_update is not Algorithm.after_update:  # seeding takes a tenth of a small update's time
            with seeded(self.noise.seed + self.updates, self.parts.device):
                self.after_update()


class HeadState:
    """The numbers and tensors in a head's private attributes, such as a counter `_calls`."""

    def __init__(self, head: Head) -> None:
        self.attributes = head.__pydantic_private__ or {}

    def state_dict(self) -> dict[str, Any]:
        return {name: value for name, value in self.attributes.items() if isinstance(value, int | float | Tensor)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.attributes.update(state)


def _named(method: str, metrics: Any) -> dict[str, Tensor]:
    if not isinstance(metrics, dict):
        raise ConfigError(f"{method} must return a dict of named tensors, and not {_described(metrics)}", "head")
    refuse_built_in(metrics)
    return metrics


def _check_shapes(metrics: dict[str, Tensor], batch: int) -> None:
    """Raise if a metric has the wrong shape, which would silently broadcast against the importance weights."""
    for name, value in metrics.items():
        shapes = [(batch,)] if name == "train/loss" else [(batch,), ()]
        if not isinstance(value, Tensor) or value.shape not in shapes:
            wanted = f"a tensor with a number for each sample, ({batch},)"
            raise ConfigError(f"{name} must be {wanted}, and not {_described(value)}", "head")


def _described(value: Any) -> str:
    return f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
