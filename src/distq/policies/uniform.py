"""Evaluation of random play."""

from typing import Any, ClassVar

import torch

from distq.envs.spaces import Spaces
from distq.policies.base import Policy, Rule


class Uniform(Policy):
    capturable = True
    fixed: ClassVar[bool] = True

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        probs = torch.full((spaces.actions,), 1 / spaces.actions, device=device)
        return lambda observation, z: probs.expand(len(z.full().atoms), -1)
