"""What every policy provides."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from distq.component import Component
from distq.envs.observations import Observation, extended
from distq.envs.spaces import Spaces
from distq.maths.distribution import Distribution, draw
from distq.maths.randomness import Noise

# From a batch of observations and their Z (batch, action, atom), a number for each action (batch, action).
Rule = Callable[[Observation, Distribution], Tensor]


class Policy(Component):
    """A rule scores the actions and the best is taken. A `fixed` policy's rule gives probabilities."""

    fixed: ClassVar[bool] = False
    needs_distribution: ClassVar[bool] = False
    has_threshold: ClassVar[bool] = False  # whether it carries the return that is still needed through an episode

    @abstractmethod
    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        """Return the function that scores the actions. `data` is what `read` returned."""

    def masked_rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        """Return the rule, restricted to the legal actions of any observation that comes with a mask."""
        rule = self.rule(spaces, data, device)

        def masked(observation: Observation, z: Distribution) -> Tensor:
            scores, mask = rule(observation, z), extended(observation).mask
            if mask is None:
                return scores
            if not self.fixed:
                return scores.masked_fill(mask == 0, -torch.inf)
            probs = scores * mask
            probs = torch.where(probs.sum(-1, keepdim=True) > 0, probs, mask.to(probs.dtype))
            return probs / probs.sum(-1, keepdim=True)

        return masked

    def read(self, spaces: Spaces) -> Any:
        """Return tensors or plain data from the policy's file. Saved agents hold a copy, and so need no file."""
        return None

    @property
    def is_sampled(self) -> bool:
        """Return whether a fixed rule gives one draw of its action, and not the probabilities."""
        return False

    def continuous_action(self, spaces: Spaces, observation: Observation) -> Tensor | None:
        """Return a fixed policy's actions (batch, dimension). Any other policy leaves them to its actor."""
        return None

    def choose(self, scores: Tensor, noise: Noise) -> Tensor:
        """Return actions (batch,): the best by `scores`, or for a fixed policy a sample from them."""
        return draw(scores, noise.uniform(len(scores))) if self.fixed else scores.argmax(-1)

    def probabilities(self, scores: Tensor) -> Tensor:
        """Return the probability (batch, action) that `choose` takes each action."""
        return scores if self.fixed else torch.zeros_like(scores).scatter(-1, scores.argmax(-1, keepdim=True), 1)


class FilePolicy(Policy):
    """A fixed policy from a file. distq fills in `sha256`, so a resume notices if the file has changed."""

    fixed: ClassVar[bool] = True

    path: str
    sha256: str | None = None

    @abstractmethod
    def digest(self, data: Any) -> str:
        """Return a hash of the data that `read` returned."""
