"""Munchausen targets (Vieillard, Pietquin and Geist 2020)."""

from collections.abc import Callable
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from distq.component import Number, Positive, Proportion
from distq.envs.observations import Observation
from distq.heads.support import Bounds
from distq.replay.batch import Batch
from distq.targets.bellman import Bellman


class Munchausen(Bellman):
    """Adds α τ log π(a|s) to the reward, and moves Z' so that its mean is the soft value of s'.

    π is the softmax of Q'/τ. As Q'(s', a') − τ log π(a'|s') is that soft value for every a', the target
    has the mean of the paper's eq. 2. Under a risk-averse policy, its CVaR takes the place of Q'.
    """

    capturable = True
    shapes_reward: ClassVar[bool] = True

    alpha: Proportion = 0.9
    tau: Positive = 0.03
    floor: Number = Field(-1.0, le=0)

    def reward(self, batch: Batch, next_action: Tensor, q: Callable[[Observation], Tensor]) -> Tensor:
        def scaled_log_policy(observation: Observation, action: Tensor) -> Tensor:
            return self.tau * (q(observation) / self.tau).log_softmax(-1).gather(-1, action[..., None])[..., 0]

        bonus = self.alpha * scaled_log_policy(batch.observation, batch.action).clamp(min=self.floor)
        return batch.reward + bonus - batch.discount * scaled_log_policy(batch.next_observation, next_action)

    def reach(self, returns: Bounds) -> Bounds:
        return Bounds(returns.low + self.alpha * self.floor, returns.high)
