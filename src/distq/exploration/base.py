"""What every kind of exploration provides."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from distq.component import Component


class Decision(NamedTuple):
    """What the acting network and the policy make of a batch of observations."""

    action: Tensor  # the policy's own (batch,), or the actor's draw (batch, dimension)
    scores: Tensor  # (batch, action), which under the greedy policy is Q. An illegal action has −∞
    atoms: Tensor  # and `probs`: Z (batch, action, atom)
    probs: Tensor


@dataclass
class Situation:
    """All that exploration may go by. A run has one, which it keeps up to date."""

    envs: int
    actions: int  # how many there are, or how many dimensions a continuous one has
    explore_for: int  # `agent.explore_for`
    rng: np.random.Generator
    is_continuous: bool = False
    legal: np.ndarray | None = None  # flags (env, action), if masks bind
    step: int = 0
    epsilon: float = 0.0  # `agent.epsilon` at this step
    state: dict[str, Any] = field(default_factory=dict)  # tensors and plain data to keep between steps. It is saved


class Exploration(Component):
    @abstractmethod
    def choose(self, situation: Situation, decide: Callable[[], Decision]) -> Any:
        """An action for each environment, as a list, array or tensor. `decide()` runs the network.

        An action is an index, or if it is continuous, a number from −1 to 1 for each dimension.
        """

    def metrics(self, situation: Situation) -> dict[str, float]:
        """Figures for a row of `metrics.csv`."""
        return {}
