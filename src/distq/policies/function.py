"""Evaluation of a policy that is a Python function."""

import inspect
from collections.abc import Callable
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from distq.data.log import action_bounds, describe_actions, encode_actions, outside_actions
from distq.envs.observations import Observation, extended, leaves_of
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.policies.base import Policy, Rule

OFFERED = ("steps_left", "mask", "rng")


class Function(Policy):
    """`function(observation)` returns an action. It gets those of `OFFERED` that it has as parameters."""

    fixed: ClassVar[bool] = True

    function: str

    @cached_property
    def _call(self) -> tuple[Callable[..., Any], list[str]]:
        """Return the function and the offered parameters that it has. A saved agent imports it late."""
        try:
            function = resolve_name(self.function)
        except Exception as error:  # a user's module may raise anything
            raise self._error(f"cannot be imported ({type(error).__name__}: {error})") from error
        if not callable(function) or inspect.isclass(function) or inspect.isbuiltin(function):
            raise self._error("is not a Python function")
        try:
            signature = inspect.signature(function)
            names = [name for name in OFFERED if name in signature.parameters]
            signature.bind(None, **dict.fromkeys(names))
        except (TypeError, ValueError) as error:
            raise self._error(f"must take an observation, and may take {', '.join(OFFERED)} ({error})") from error
        return function, names

    @property
    def is_sampled(self) -> bool:
        return "rng" in self._call[1]

    def read(self, spaces: Spaces) -> None:
        if "steps_left" in self._call[1] and spaces.horizon is None:
            raise self._error("takes steps_left, which needs env.finite_horizon=true")

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        if spaces.is_continuous:
            return lambda observation, z: z.mean()
        return lambda observation, z: one_hot(self._actions(spaces, observation), spaces.actions).float()

    def continuous_action(self, spaces: Spaces, observation: Observation) -> Tensor:
        return self._actions(spaces, observation)

    def _actions(self, spaces: Spaces, observation: Observation) -> Tensor:
        """Return the function's action for each observation, as a batch holds actions."""
        (function, names), inputs = self._call, extended(observation)
        observations = _unbatched(inputs.observation)
        count = len(observations)
        legal = np.ones((count, spaces.actions), bool) if inputs.mask is None else inputs.mask.cpu().numpy() != 0
        offered: dict[str, Any] = {
            "steps_left": inputs.steps_left is not None and inputs.steps_left.long().tolist(),
            "mask": legal.copy(),
            "rng": [np.random.default_rng(np.random.randint(2**31 - 1))] * count,  # a run seeds the global one
        }
        returned = [function(observations[row], **{name: offered[name][row] for name in names}) for row in range(count)]
        actions = encode_actions(spaces, self._checked(spaces, returned))
        if inputs.mask is not None and not (is_legal := legal[np.arange(count), actions]).all():
            raise self._error(f"returned {returned[is_legal.argmin()]}, which the mask forbids. Let it take `mask`")
        return torch.from_numpy(actions).to(leaves_of(spaces, observation)[0].device)

    def _checked(self, spaces: Spaces, returned: list[Any]) -> np.ndarray:
        entries = len(action_bounds(spaces)[0])
        actions = np.full((len(returned), entries), np.nan)
        for row, action in enumerate(returned):
            try:
                actions[row] = np.asarray(action, float).reshape(entries)
            except (TypeError, ValueError):
                break
        if (wrong := outside_actions(spaces, actions).any(1)).any():
            action = returned[wrong.argmax()]
            raise self._error(f"returned {action!r:.60}, and the actions are {describe_actions(spaces)}")
        return actions

    def _error(self, cause: str) -> ConfigError:
        return ConfigError(f"{self.function} {cause}", "policy.function")


def _unbatched(batch: Observation) -> list[Any]:
    """Return each observation as its environment would give it. They are copies, which the function may change."""
    if isinstance(batch, dict):
        return [dict(zip(batch, parts, strict=True)) for parts in _unbatched(tuple(batch.values()))]
    if isinstance(batch, tuple):
        return list(zip(*map(_unbatched, batch), strict=True))
    return list(batch.cpu().numpy().copy())
