"""Conservative Q-learning for discrete actions (Kumar, Zhou, Tucker and Levine 2020)."""

from typing import Any

from torch import Tensor

from distq.algorithms.q_learning import QLearning
from distq.envs.observations import extended
from distq.errors import ConfigError
from distq.replay.batch import Batch


class CQL(QLearning):
    """Lowers the soft maximum of Q and raises the logged action's, with the weight `alpha` (their eq. 4)."""

    capturable = True
    biases_z = True

    def __init__(self, *args: Any, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not (type(alpha) in (int, float) and 0 <= alpha < 1e6):
            raise ConfigError(f"alpha must be a number from 0 on, and not {alpha!r}")
        self.alpha = alpha

    def loss(self, batch: Batch) -> Tensor:
        batch = self.with_thresholds(batch)
        target_z = self.compute_target(batch)
        prediction = self.online(batch.observation, self.noise)
        q, mask = self.head.z(prediction).mean() / self.online.scale, extended(batch.observation).mask
        legal_q = q if mask is None else q.masked_fill(mask == 0, -1e9)
        penalty = -legal_q.log_softmax(-1).gather(1, batch.action[:, None])[:, 0]
        self.log("loss/conservative", penalty)
        head_loss = self.head_loss(prediction.select(batch.action), target_z, batch.weight)
        return head_loss + self.alpha * (batch.weight * penalty).mean(0)
