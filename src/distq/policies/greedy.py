"""Control for the mean."""

from typing import Any

import torch

from distq.envs.spaces import Spaces
from distq.policies.base import Policy, Rule


class Greedy(Policy):
    capturable = True

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        return lambda observation, z: z.mean()
