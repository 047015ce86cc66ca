"""QR-DQN with a fading penalty on quantiles that cross, and a metric of how many do. Arguments are further overrides.

python examples/annealed_head.py head.anneal_steps=5000
"""

import sys

from torch import Tensor

import distq
from distq.heads.quantile import Quantile
from distq.networks.network import Prediction


class NonCrossing(Quantile):
    capturable = True  # it stays in PyTorch and keeps no state in Python, so its updates may be replayed

    penalty: float = 1.0
    anneal_steps: int = 10_000

    def extra_losses(self, prediction: Prediction, target: Tensor, step: Tensor) -> dict[str, Tensor]:
        weight = self.penalty * (1 - step / self.anneal_steps).clamp(min=0)
        return {"crossing": weight * (-prediction.values.diff()).relu().sum(-1)}

    def metrics(self, prediction: Prediction, target: Tensor) -> dict[str, Tensor]:
        return {"quantiles/crossed": (prediction.values.diff() < 0).float().mean(-1)}


if __name__ == "__main__":
    own_head = ["head=qr", "head._target_=annealed_head.NonCrossing", "head.name=non_crossing"]
    agent = distq.train(*own_head, "+head.anneal_steps=10_000", *sys.argv[1:])
    print(f"loss/crossing and quantiles/crossed are in {agent.folder}/metrics.csv")
