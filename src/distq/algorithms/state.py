"""A module that saves its plain attributes too, so that nothing that a subclass adds is lost on a resume."""

from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

ATTRIBUTES = "attributes"  # their key in a state dict
# A checkpoint cannot hold the last five. They are listed so that saving refuses them, and does not drop them.
STATE = (int, float, Tensor, list, dict, set, deque, np.ndarray, np.generic, np.random.Generator, torch.Generator)
MODULE_INTERNALS = frozenset(vars(nn.Module()))


class StatefulModule(nn.Module):
    """Its state dict also has its numbers, tensors and containers, and the state of each attribute that has one."""

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[prefix + ATTRIBUTES] = {
            name: value.state_dict() if hasattr(value, "state_dict") else value
            for name, value in vars(self).items()
            if name not in MODULE_INTERNALS and (hasattr(value, "state_dict") or isinstance(value, STATE))
        }

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        device = next(self.parameters()).device
        for name, saved in state_dict.pop(prefix + ATTRIBUTES, {}).items():
            value = vars(self).get(name)
            if value is not None and hasattr(value, "load_state_dict"):
                value.load_state_dict(saved)
            else:
                setattr(self, name, tree_map_only(Tensor, lambda tensor: tensor.to(device, copy=True), saved))
        super()._load_from_state_dict(state_dict, prefix, *args)
