"""A module that saves its plain attributes too, so that nothing that a subclass adds is lost on a resume."""

from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from distq.errors import ConfigError
from distq.networks.network import Network

ATTRIBUTES = "attributes"  # their key in a state dict
PLAIN = (type(None), int, float, str, Tensor)
# A checkpoint cannot hold the last five. They are listed so that saving raises, and does not drop them.
STATE = (*PLAIN, list, dict, set, deque, np.ndarray, np.generic, np.random.Generator, torch.Generator)
MODULE_INTERNALS = frozenset(vars(nn.Module()))


class StatefulModule(nn.Module):
    """Its state dict also has its plain values and containers, and the state of each attribute that has one."""

    _constructed: frozenset[str] | None = None

    def seal(self) -> None:
        """Note what the constructor has made. A resume would have nowhere to load a module that came later."""
        self._constructed = self._state_holders()

    def _state_holders(self) -> frozenset[str]:
        """Return the names of the modules, tensors and stateful attributes, except those inside a network."""
        networks = tuple(f"{name}." for name, module in self.named_modules() if isinstance(module, Network))
        members = [*self.named_modules(), *self.named_parameters(), *self.named_buffers()]
        members += [(name, value) for name, value in vars(self).items() if hasattr(value, "state_dict")]
        return frozenset(name for name, _ in members if not name.startswith(networks))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        owner = type(self).__name__
        if self._constructed is not None and (late := self._state_holders() - self._constructed):
            raise ConfigError(f"{owner}.{min(late)} could not be resumed. Create it in __init__", "algorithm")
        super()._save_to_state_dict(destination, prefix, keep_vars)
        attributes = destination[prefix + ATTRIBUTES] = {}
        for name, value in vars(self).items():
            if hasattr(value, "state_dict"):
                attributes[name] = value.state_dict()
            elif name not in MODULE_INTERNALS and (isinstance(value, STATE) or type(value) is tuple):
                if others := [type(leaf) for leaf in tree_leaves(value) if not isinstance(leaf, PLAIN)]:
                    kind = f"{others[0].__module__}.{others[0].__name__}"
                    remedy = "Keep values in tensors, and modules in an nn.ModuleList"
                    raise ConfigError(f"a checkpoint cannot hold the {kind} in {owner}.{name}. {remedy}", "algorithm")
                attributes[name] = value

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        device = next(self.parameters()).device
        for name, saved in state_dict.pop(prefix + ATTRIBUTES, {}).items():
            value = vars(self).get(name)
            if value is not None and hasattr(value, "load_state_dict"):
                value.load_state_dict(saved)
            else:
                setattr(self, name, tree_map_only(Tensor, lambda tensor: tensor.to(device, copy=True), saved))
        super()._load_from_state_dict(state_dict, prefix, *args)
