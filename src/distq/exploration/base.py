"""What every kind of exploration provides."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import index
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from distq.component import Component
from distq.envs.observations import Observation
from distq.envs.spaces import Action
from distq.errors import ConfigError


class Decision(NamedTuple):
    """What the acting network and the policy make of a batch of observations."""

    action: Tensor  # the policy's own (batch,), or the actor's draw (batch, dimension)
    scores: Tensor  # (batch, action), which under the greedy policy is Q. An illegal action has −∞
    atoms: Tensor  # and `probs`: Z (batch, action, atom)
    probs: Tensor
    extras: dict[str, Tensor]  # of the head's prediction, each (batch, action or 1, any)


@dataclass
class Situation:
    """All that exploration may go by. A run has one, which it keeps up to date."""

    envs: int
    actions: int  # how many there are, or how many dimensions a continuous one has
    explore_for: int  # `agent.explore_for`
    rng: np.random.Generator
    observe: Callable[[], Observation]
    episode_start: np.ndarray  # flags (env,): whether the last step ended an episode, so that a new one starts now
    is_continuous: bool = False
    legal: np.ndarray | None = None  # flags (env, action), if masks bind
    step: int = 0
    epsilon: float = 0.0  # `agent.epsilon` at this step
    state: dict[str, Any] = field(default_factory=dict)  # tensors and plain data to keep between steps. It is saved

    @property
    def observation(self) -> Observation:
        """Return the environments' current observations, as tensors (env, ...)."""
        return self.observe()

    def checked(self, chosen: Any) -> list[Action]:
        """Return an exploration's choice as a list of actions, or raise if they are malformed or illegal."""
        try:
            if self.is_continuous:
                actions: list[Action] = [[float(entry) for entry in action] for action in chosen]
            else:
                actions = list(map(index, chosen))
        except (TypeError, ValueError):
            actions = []
        if self.is_continuous:
            wanted = f"{self.envs} action(s) of {self.actions} number(s) from −1 to 1"
            fits = all(len(action) == self.actions and (np.abs(action) <= 1).all() for action in actions)
        else:
            wanted = f"{self.envs} whole number(s) from 0 to {self.actions - 1}"
            fits = all(0 <= action < self.actions for action in actions)
        if len(actions) != self.envs or not fits:
            raise ConfigError(
                f"choose must return {wanted}, one for each environment, and not {chosen!r}", "exploration"
            )
        if self.legal is not None and not self.legal[range(self.envs), actions].all():
            raise ConfigError(f"choose returned {actions}, of which situation.legal forbids one", "exploration")
        return actions


class Exploration(Component):
    @property
    def is_trusted(self) -> bool:
        """Return whether its actions are legal and it draws only from `situation.rng`, so checks can be skipped."""
        return False

    @abstractmethod
    def choose(self, situation: Situation, decide: Callable[[], Decision]) -> Any:
        """Return an action for each environment, as a list, array or tensor. `decide()` runs the network.

        An action is an index, or if it is continuous, a number from −1 to 1 for each dimension.
        """

    def metrics(self, situation: Situation) -> dict[str, float]:
        """Return metrics for a row of `metrics.csv`."""
        return {}
