"""Policies that maximise a utility of the whole return (Bäuerle and Ott 2011).

Such a policy needs one number more than the state: the threshold, which is the return that is still needed. After a
reward r, a threshold b becomes (b − r) / γ.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from distq.envs.observations import Observation, extended
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.maths.distribution import Distribution
from distq.policies.base import Policy, Rule

COARSE, FINE = 33, 17  # thresholds in the two rounds of a scan


class Utility(Policy):
    """Takes the action with the highest expected utility of the surplus, which is the return less the threshold."""

    needs_distribution: ClassVar[bool] = True
    has_threshold: ClassVar[bool] = True

    @abstractmethod
    def utility(self, surplus: Tensor) -> Tensor:
        """Return the utility of each surplus, (batch, action, atom)."""

    def first_threshold(self, expected_utility: Callable[[Tensor], Tensor], low: Tensor, high: Tensor) -> Tensor:
        """Return each episode's first threshold (batch,): by default the b with the highest b + E[utility].

        `expected_utility` takes thresholds (batch, any) to the best action's value for each. The returns lie between
        `low` and `high`, each (batch, 1). Following the gradient could stop at a local maximum, so this scans.
        """
        for count in (COARSE, FINE):
            candidates = low + (high - low) * torch.linspace(0, 1, count, device=low.device)
            best = candidates.gather(1, (candidates + expected_utility(candidates)).argmax(1, keepdim=True))
            spacing = (high - low) / (count - 1)
            low, high = best - spacing, best + spacing
        return best[:, 0]

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        def expected_utility(observation: Observation, z: Distribution) -> Tensor:
            if (threshold := extended(observation).threshold) is None:
                raise ConfigError(f"policy={self.name} needs thresholds. Call self.with_thresholds(batch)", "algorithm")
            return (self.utility(z.full().atoms - threshold[:, None, None]) * z.probs).sum(-1)

        return expected_utility
