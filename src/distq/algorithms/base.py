"""What Q-learning and the actor-critic share: the head's loss, the gradient step and the target network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import get_total_norm

from distq.algorithms.means import RunningMeans
from distq.algorithms.polyak import average_into
from distq.algorithms.scaling import Scaling
from distq.envs.observations import Observation
from distq.envs.spaces import Spaces
from distq.errors import BadInput
from distq.exploration.base import Decision
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive
from distq.networks.network import Prediction
from distq.optimizer import decay_weights, load_state_by_name, needs_closure, parameter_groups, set_rate, state_by_name
from distq.replay.batch import Batch
from distq.settings import Settings
from distq.storage.folder import refuse_built_in


class Update(NamedTuple):
    loss: Tensor
    gradients: list[Tensor]  # before any clipping
    priority: Tensor | None  # (batch,), if the replay uses it


class Algorithm(nn.Module, ABC):
    """The online network is in training mode for the pass that is differentiated. All others are in evaluation mode."""

    step: Tensor  # the environment steps, at the update under way

    def __init__(self, settings: Settings, spaces: Spaces, policy_data: Any, device: torch.device) -> None:
        super().__init__()
        self.settings, self.config = settings, settings.agent
        self.head, self.policy, self.bellman = settings.head, settings.policy, settings.target
        self.head_state = self.head.__pydantic_private__ or {}  # attributes such as a user's counter `_calls`
        self.rule = self.policy.masked_rule(spaces, policy_data, device)
        self.online: Any = settings.build_network(spaces).to(device)
        self.target: Any = settings.build_network(spaces).to(device).requires_grad_(False).eval()
        self.online.bf16 = self.target.bf16 = settings.hardware.uses_bf16(device)
        self.register_buffer("step", torch.zeros((), device=device), persistent=False)

        groups = parameter_groups(self.online, self.config.lr, self.head.learning_rates())
        self.rates = [group["lr"] for group in groups]
        self.optimizer = settings.optimizer.build(groups, self.config.adam_eps)
        self.needs_closure = needs_closure(self.optimizer)
        decays = self.config.weight_decay > 0 and settings.optimizer.takes_decay
        self.decaying = self.online.normalized_weights() if decays else set()
        self._scale_rates(self.config.lr_scale.at(0))

        self.noise = Noise(derive(settings.seed, Stream.LEARNING), device)
        self.acting_noise = Noise(derive(settings.seed, Stream.ACTING), device)
        self.scaling = Scaling([self.online, self.target], self.head, self.bellman, self.config.scale_returns)
        self.metrics, self.updates, self.syncs = RunningMeans(), 0, 0

    @property
    def acting(self) -> Any:
        """The network that acts, is evaluated and is saved. A Polyak average has less of the last updates' noise."""
        return self.target if self.config.act_averaged and self.config.target_tau is not None else self.online

    @abstractmethod
    def act(self, observation: Observation) -> Decision:
        """What the acting network and the policy make of a batch of observations."""

    @abstractmethod
    def bootstrap(self, batch: Batch) -> Distribution:
        """r + γZ'(s', a'), (batch, atom)."""

    @abstractmethod
    def loss(self, batch: Batch, moved: Distribution) -> tuple[Tensor, Tensor | None]:
        """The loss against `moved`, which is r + γZ', and each sample's priority if the replay uses it."""

    def head_loss(self, prediction: Prediction, batch: Batch, moved: Distribution) -> tuple[Tensor, Tensor | None]:
        """What `loss` returns, for one prediction (batch, atom) of the actions taken."""
        head, grid, replay = self.head, self.online.grid, self.settings.replay
        if prediction.scale is not None:
            moved = Distribution(moved.atoms / prediction.scale, moved.probs)
        target = head.target(moved, grid, self.noise)
        losses = {"train/loss": head.loss(prediction, target)}
        extra_losses = _named("extra_losses", head.extra_losses(prediction, target, self.step))
        losses |= {f"loss/{name}": loss for name, loss in extra_losses.items()}
        with torch.no_grad():
            figures = {"train/q": head.z(prediction).mean()}
            figures |= head.diagnostics(moved, grid) | _named("metrics", head.metrics(prediction, target))
            priority = None
            if replay.uses_priorities:
                priority = (head.loss if replay.ranks_by_loss else head.priority)(prediction, target)
        _check_shapes(losses | figures, len(batch.action))
        losses = {name: batch.weight * loss if loss.dim() else loss for name, loss in losses.items()}
        self.metrics.add(losses | figures)
        first, *others = losses.values()
        return sum(others, first).mean(0), priority

    def update(
        self, batch: Batch, backward: Callable[[Tensor], Any] = Tensor.backward, optimizer: Any = None
    ) -> Update:
        """One gradient step. Lightning gives its own `backward` and `optimizer`, so that its hooks fire."""
        optimizer = optimizer or self.optimizer
        result: Update

        def differentiate() -> Tensor:
            nonlocal result
            loss, priority = self.loss(batch, moved)
            optimizer.zero_grad()
            backward(loss)
            result = Update(loss.detach(), self._clip_gradients(), priority)
            return loss

        with self.noise.seeding_globals():
            moved = self.bootstrap(batch)
            if self.needs_closure:
                optimizer.step(closure=differentiate)
            else:
                differentiate()
                if optimizer is self.optimizer:  # Lightning's step calls it later, after the callbacks' hooks
                    self.decay()
                optimizer.step()
        if self.config.target_tau is not None:
            average_into(self.target, self.online, self.config.target_tau, with_statistics=self.acting is self.target)
        return result

    def decay(self) -> None:
        """The weight decay that comes just before the optimiser's step."""
        decay_weights(self.optimizer, self.decaying, self.config.weight_decay)

    def before_update(self, step: int) -> None:
        """Move the clocks to the next update, which comes at this environment step, and make any target sync."""
        config = self.config
        self.updates += 1
        self.noise.seek(self.updates)
        self.step.fill_(step)
        # A sync that falls on the same step as an update comes after it.
        syncs = (config.learning_starts + self.updates * config.train_every - 1) // config.target_every
        if syncs > self.syncs:
            before, now = (config.lr_scale.at(count * config.target_every) for count in (self.syncs, syncs))
            self.syncs = syncs
            if now != before:
                self._scale_rates(now, before)
            if config.target_tau is None:
                self.target.load_state_dict(self.online.state_dict())

    def checkpoint(self) -> dict[str, Any]:
        return {
            "online": self.online.state_dict(),
            "target": self.target.state_dict(),
            "grid": self.online.grid,
            "scaling": self.scaling.state_dict(),
            "optimizer": state_by_name(self.optimizer, self.online),
            "metrics": self.metrics.sums,
            "updates": self.updates,
            "syncs": self.syncs,
            "head": {name: value for name, value in self.head_state.items() if isinstance(value, int | float | Tensor)},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        for name, network in [("online", self.online), ("target", self.target)]:
            network.load_state_dict(saved[name])
            network.set_grid(saved["grid"])
        self.scaling.load_state_dict(saved["scaling"])
        self._scale_rates(self.config.lr_scale.at(saved["syncs"] * self.config.target_every))
        load_state_by_name(self.optimizer, self.online, saved["optimizer"])
        self.metrics.sums = {names: sums.to(self.step.device, copy=True) for names, sums in saved["metrics"].items()}
        self.updates, self.syncs = saved["updates"], saved["syncs"]
        for name, value in saved["head"].items():
            self.head_state[name] = value.to(self.step.device) if isinstance(value, Tensor) else value

    def _clip_gradients(self) -> list[Tensor]:
        """Returns them as they were."""
        gradients = {weight: weight.grad for weight in self.online.parameters() if weight.grad is not None}
        if self.config.max_grad_norm is not None:
            scale = (self.config.max_grad_norm / get_total_norm(gradients.values())).clamp(max=1)
            for weight, gradient in gradients.items():
                weight.grad = gradient * scale
        return list(gradients.values())

    def _scale_rates(self, factor: float, before: float = 0.0) -> None:
        """From the rates as they are, where it can, so that what a callback has done to them lasts."""
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=False):  # a callback may add groups
            set_rate(group, group["lr"] * (factor / before) if before else rate * factor)


def _named(method: str, figures: Any) -> dict[str, Tensor]:
    if not isinstance(figures, dict):
        raise BadInput(f"head: {method} must return a dict of named tensors, and not a {type(figures).__name__}")
    refuse_built_in(figures)
    return figures


def _check_shapes(figures: dict[str, Tensor], batch: int) -> None:
    """A wrong shape would broadcast against the importance weights in silence."""
    for name, value in figures.items():
        shapes = [(batch,)] if name == "train/loss" else [(batch,), ()]
        if not isinstance(value, Tensor) or value.shape not in shapes:
            found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
            raise BadInput(f"head: {name} must be a tensor with a number for each sample, ({batch},), and not {found}")
