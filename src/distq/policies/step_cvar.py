"""The CVaR of each state's own Z, as in the IQN paper."""

from typing import Any, ClassVar

import torch
from pydantic import Field

from distq.component import Number
from distq.envs.spaces import Spaces
from distq.policies.base import Policy, Rule


class StepCVaR(Policy):
    """Takes the action whose worst `alpha` of outcomes has the highest mean. Over many steps, that is too cautious."""

    capturable = True
    needs_distribution: ClassVar[bool] = True

    alpha: Number = Field(gt=0, le=1)

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        return lambda observation, z: z.cvar(self.alpha)
