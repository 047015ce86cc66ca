"""λ-returns for a distribution: the target is a mixture of the 1-step, 2-step, … K-step targets.

python examples/lambda_returns.py +algorithm.decay=0.8
"""

import sys
from typing import Any

import torch
from torch import Tensor

import distq
from distq.algorithms.q_learning import QLearning
from distq.replay.batch import Batch


class LambdaReturns(QLearning):
    """Every head's loss is linear in its target, so the loss of the mixture is a weighted sum of the K losses."""

    def __init__(self, *args: Any, decay: float = 0.8, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.decay = decay  # λ

    def loss(self, batch: Batch) -> Tensor:
        steps = batch.sequence
        prediction = self.online(batch.observation, self.noise).select(batch.action)
        # The trace goes on to a step if that is in the same episode and took the policy's own action (Watkins 1989).
        goes_on = self.decay * (steps.valid & ~steps.explored)[:, 1:]
        goes_on = torch.cat([goes_on, torch.zeros_like(steps.reward[:, :1])], 1)

        loss, reward, discount, trace = 0, 0, 1, 1
        for step in range(steps.reward.shape[1]):
            reward = reward + discount * steps.reward[:, step]
            discount = discount * steps.discount[:, step]
            _, next_z = self.next_z(steps.observation[:, step + 1])
            share = trace * (1 - goes_on[:, step])  # of the mixture, for the target that stops here
            loss = loss + self.head_loss(prediction, next_z.moved(reward, discount), batch.weight * share)
            trace = trace * goes_on[:, step]
        return loss


if __name__ == "__main__":
    algorithm = ["algorithm._target_=lambda_returns.LambdaReturns", "replay.sequence_length=5"]
    agent = distq.train("head=qr", *algorithm, *sys.argv[1:])
