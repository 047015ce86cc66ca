"""Any class of `torch.optim`, with its groups, its schedule and its saved state."""

import inspect
import re
from typing import Any, Self

import torch
from pydantic import ConfigDict, Field, model_validator
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer
from torch.optim.lr_scheduler import LRScheduler

from distq.algorithms.config import Ramp
from distq.component import Section, find_class
from distq.errors import ConfigError, nearest
from distq.networks.actor_critic import OUTPUT_LAYER

SCHEDULE_EVERY = 100  # environment steps
FUSED = (Adam, AdamW, SGD)  # their step is one kernel that reads the learning rate from a tensor, so it can be captured


class OptimizerConfig(Section):
    """Keys other than these two are the class's arguments."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    target: str = Field(alias="_target_")
    name: str

    @property
    def kind(self) -> type[Optimizer]:
        return find_class(self.target, Optimizer)

    @property
    def fused(self) -> bool:
        return self.kind in FUSED and not {"fused", "foreach", "capturable", "differentiable"} & self.arguments.keys()

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def takes_eps(self) -> bool:
        """Return whether the class takes a float `eps`, as Adam does, that is left to `agent.adam_eps`."""
        eps = inspect.signature(self.kind).parameters.get("eps")
        return eps is not None and isinstance(eps.default, float) and "eps" not in self.arguments

    @property
    def takes_decay(self) -> bool:
        """Return whether `agent.weight_decay` applies. At SGD's learning rates, say, it could erase the weights."""
        return self.kind is Adam and "weight_decay" not in self.arguments

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_class(cls, config: Any) -> Any:
        if not isinstance(config, dict):
            raise ConfigError(f"choose one, as in optimizer=adam, and not {config!r}")
        return config | {"name": str(config.get("_target_")).rpartition(".")[2].lower()}

    @model_validator(mode="after")
    def _one_rate(self) -> Self:
        if "lr" in self.arguments:
            raise ConfigError("its rate is agent.lr, and not optimizer.lr")
        return self

    def build(self, groups: list[dict[str, Any]], eps: float) -> Optimizer:
        """Return the optimiser for these parameter groups, each of which has `params` and `lr`."""
        accepted = inspect.signature(self.kind).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
        if not takes_any and (key := min(self.arguments.keys() - accepted.keys(), default=None)):
            raise ConfigError(f"optimizer.{key}: {self.target} has no such argument.{nearest(key, accepted)}")
        defaults: dict[str, Any] = {"lr": groups[0]["lr"]}
        if self.takes_eps:
            defaults["eps"] = eps
        if self.fused:
            defaults["fused"] = True
            groups = [group | {"lr": group["params"][0].new_tensor(group["lr"])} for group in groups]
        try:
            optimizer = self.kind(groups, **defaults | self.arguments)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ConfigError(f"optimizer: {self.target} refuses its arguments: {error}") from error
        # This check is for a step inside a CUDA graph, and would open a CUDA context under hardware=cpu too.
        optimizer._accelerator_graph_capture_health_check = _nothing  # type: ignore[method-assign]
        return optimizer


def parameter_groups(module: nn.Module, lr: float, head_lrs: dict[str, float]) -> list[dict[str, Any]]:
    """Group the parameters by learning rate. `head_lrs` are by the name of a part of the head's output layer."""
    rest = {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}
    groups = []
    for part, head_lr in head_lrs.items():
        pattern = rf"(online\.)?{OUTPUT_LAYER}{re.escape(part)}(\.|$)"
        if not (names := [name for name in rest if re.match(pattern, name)]):
            hint = nearest(f"output.{part}", rest)
            raise ConfigError(f"learning_rates names output.{part}, which has no parameters.{hint}", "head")
        groups.append({"params": [rest.pop(name) for name in names], "lr": head_lr})
    return [{"params": list(rest.values()), "lr": lr}, *groups] if rest else groups


def with_weight_decay(groups: list[dict[str, Any]], weights: set[Tensor], decay: float) -> list[dict[str, Any]]:
    """Move `weights` into groups of their own at the end, which Adam then treats as AdamW does."""
    plain, decayed = [], []
    for group in groups:
        plain.append(group | {"params": [weight for weight in group["params"] if weight not in weights]})
        to_decay = [weight for weight in group["params"] if weight in weights]
        decayed.append(group | {"params": to_decay, "weight_decay": decay, "decoupled_weight_decay": True})
    return [group for group in plain + decayed if group["params"]]


class RampSchedule(LRScheduler):
    """Multiplies the learning rates by a ramp over the environment steps, and keeps what a callback does to them."""

    def __init__(self, optimizer: Optimizer, ramp: Ramp) -> None:
        self.ramp, self.env_step = ramp, 0
        self.factor = 0.0  # that the learning rates hold now
        super().__init__(optimizer)

    def follow(self, env_step: int) -> None:
        """Move the learning rates every `SCHEDULE_EVERY` steps. Moving them takes a tenth of a small update's time."""
        if env_step // SCHEDULE_EVERY > self.env_step // SCHEDULE_EVERY:
            self.env_step = env_step
            if self.ramp.at(env_step) != self.factor:
                self.step()

    def get_lr(self) -> list[Any]:
        before, self.factor = self.factor, self.ramp.at(self.env_step)
        return [
            group["lr"] * (self.factor / before) if before else group.get("initial_lr", group["lr"]) * self.factor
            for group in self.optimizer.param_groups
        ]

    def state_dict(self) -> dict[str, Any]:
        return {"env_step": self.env_step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Set the learning rates of that step. The optimiser's own state, loaded next, has any that differ."""
        self.env_step = state["env_step"]
        for group, lr in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            _set_lr(group, float(lr))


class NamedState:
    """An optimiser's state by its parameters' names, which outlast a change of their order or their groups."""

    def __init__(self, optimizer: Optimizer, module: nn.Module) -> None:
        self.optimizer = optimizer
        self.names = {weight: name for name, weight in module.named_parameters()}

    def state_dict(self) -> dict[str, Any]:
        state = {
            name: self.optimizer.state[weight] for weight, name in self.names.items() if weight in self.optimizer.state
        }
        groups = [
            {key: group[key] for key in sorted(group.keys() - {"params"})} | {"lr": float(group["lr"])}
            for group in self.optimizer.param_groups
        ]
        return {"state": state, "groups": groups}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        state_dict = self.optimizer.state_dict()
        for index, weight in enumerate(weights):
            if state := saved["state"].get(self.names[weight]):
                state_dict["state"][index] = {key: _laid_out_like(weight, value) for key, value in state.items()}
        for group, stored in zip(state_dict["param_groups"], saved["groups"], strict=False):
            _set_lr(group, stored["lr"])
            group.update(stored | {"lr": group["lr"]})
        self.optimizer.load_state_dict(state_dict)


def _set_lr(group: dict[str, Any], lr: float) -> None:
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(lr)
    else:
        group["lr"] = lr


def _laid_out_like(weight: Tensor, value: Any) -> Any:
    """Give a moment its weight's memory layout, since a fused step walks both in memory order."""
    same_shape = isinstance(value, Tensor) and value.dim() > 0 and value.shape == weight.shape
    return torch.empty_like(weight, dtype=value.dtype).copy_(value) if same_shape else value


def _nothing() -> None:
    pass
