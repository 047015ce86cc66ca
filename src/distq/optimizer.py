"""Any class of `torch.optim`, with `agent.lr` as its rate."""

import inspect
import re
from typing import Any, Self

import torch
from pydantic import ConfigDict, Field, model_validator
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from distq.component import Section, find_class
from distq.errors import BadInput, nearest
from distq.networks.actor_critic import OUTPUT_LAYER

FUSED = (Adam, AdamW, SGD)  # their step is one kernel that reads its rate from a tensor, so it can be replayed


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
        """Whether the class has a number `eps`, as Adam has, that these keys leave to `agent.adam_eps`."""
        eps = inspect.signature(self.kind).parameters.get("eps")
        return eps is not None and isinstance(eps.default, float) and "eps" not in self.arguments

    @property
    def takes_decay(self) -> bool:
        """Whether `agent.weight_decay` applies. At the rates of another class, such as SGD, it could erase weights."""
        return self.kind is Adam and "weight_decay" not in self.arguments

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_class(cls, config: Any) -> Any:
        if not isinstance(config, dict):
            raise BadInput(f"choose one, as in optimizer=adam, and not {config!r}")
        return config | {"name": str(config.get("_target_")).rpartition(".")[2].lower()}

    @model_validator(mode="after")
    def _one_rate(self) -> Self:
        if "lr" in self.arguments:
            raise BadInput("its rate is agent.lr, and not optimizer.lr")
        return self

    def build(self, groups: list[dict[str, Any]], eps: float) -> Optimizer:
        """Each group has `params` and `lr`."""
        accepted = inspect.signature(self.kind).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            for key in self.arguments.keys() - accepted.keys():
                raise BadInput(f"optimizer.{key}: {self.target} has no such argument.{nearest(key, accepted)}")
        ours: dict[str, Any] = {"lr": groups[0]["lr"]}
        if self.takes_eps:
            ours["eps"] = eps
        if self.fused:
            ours["fused"] = True
            groups = [group | {"lr": group["params"][0].new_tensor(group["lr"])} for group in groups]
        try:
            optimizer = self.kind(groups, **ours | self.arguments)
        except (TypeError, ValueError, RuntimeError) as error:
            raise BadInput(f"optimizer: {self.target} refuses its arguments: {error}") from error
        # This check is for a step inside a CUDA graph, and would open a CUDA context under hardware=cpu too.
        optimizer._accelerator_graph_capture_health_check = _nothing  # type: ignore[method-assign]
        return optimizer


def parameter_groups(network: nn.Module, rate: float, own_rates: dict[str, float]) -> list[dict[str, Any]]:
    """`own_rates` are by the names of the output layer's submodules or parameters. All others have `rate`."""
    rest = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    groups = []
    for own_name, own_rate in own_rates.items():
        if not (names := [name for name in rest if re.match(rf"{OUTPUT_LAYER}{re.escape(own_name)}(\.|$)", name)]):
            part = f"output.{own_name}"
            raise BadInput(f"head: learning_rates names {part}, which has no parameters.{nearest(part, rest)}")
        groups.append({"params": [rest.pop(name) for name in names], "lr": own_rate})
    return [{"params": list(rest.values()), "lr": rate}, *groups] if rest else groups


def set_rate(group: dict[str, Any], rate: float) -> None:
    if isinstance(group["lr"], Tensor):
        group["lr"].fill_(rate)
    else:
        group["lr"] = rate


@torch.no_grad()
def decay_weights(optimizer: Optimizer, weights: set[Tensor], decay: float) -> None:
    """Decoupled weight decay (Loshchilov and Hutter 2019), for those of `weights` that the next step moves."""
    for group in optimizer.param_groups:
        if moving := [weight for weight in group["params"] if weight in weights and weight.grad is not None]:
            factor = 1 - decay * group["lr"]
            for weight in moving:
                weight.mul_(factor)


def needs_closure(optimizer: Optimizer) -> bool:
    """Whether it evaluates the loss itself, as L-BFGS does."""
    closure = inspect.signature(type(optimizer).step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty


def state_by_name(optimizer: Optimizer, network: nn.Module) -> dict[str, Any]:
    state = {name: optimizer.state[weight] for name, weight in network.named_parameters() if weight in optimizer.state}
    groups = [{key: group[key] for key in group.keys() - {"params"}} for group in optimizer.param_groups]
    return {"state": state, "groups": [dict(sorted(group.items())) | {"lr": float(group["lr"])} for group in groups]}


def load_state_by_name(optimizer: Optimizer, network: nn.Module, saved: dict[str, Any]) -> None:
    def laid_out_like(weight: Tensor, value: Any) -> Any:
        """A fused step walks a weight and its moments in the order of their memory."""
        same_shape = isinstance(value, Tensor) and value.dim() > 0 and value.shape == weight.shape
        return torch.empty_like(weight, dtype=value.dtype).copy_(value) if same_shape else value

    names = {weight: name for name, weight in network.named_parameters()}
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    whole = optimizer.state_dict()
    for index, weight in enumerate(weights):
        if own := saved["state"].get(names[weight]):
            whole["state"][index] = {key: laid_out_like(weight, value) for key, value in own.items()}
    for group, stored in zip(whole["param_groups"], saved["groups"], strict=False):
        set_rate(group, stored["lr"])
        group.update(stored | {"lr": group["lr"]})
    optimizer.load_state_dict(whole)


def _nothing() -> None:
    pass
