"""Periodic resets, which let an agent make many updates for each step (Nikishin et al. 2022).

python examples/resets.py +algorithm.every=20_000
"""

import sys
from typing import Any

import distq
from distq.algorithms.q_learning import QLearning


class Resetting(QLearning):
    """Starts the last layers afresh at regular intervals. The replay stays, so they soon learn again."""

    capturable = True  # `after_update` runs as Python even then, and changes tensors only in place

    def __init__(self, *args: Any, every: int = 20_000, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.every = every

    def after_update(self) -> None:
        if self.updates % self.every:
            return
        fresh = self.parts.build_network().output.state_dict()  # the global generators are seeded here
        for network in (self.online, self.target):
            network.output.load_state_dict(fresh)
        for weight in self.online.output.parameters():
            for moment in self.optimizer.state[weight].values():
                moment.zero_()
        self.log("resets/count", self.updates // self.every)


if __name__ == "__main__":
    four_updates_a_step = ["agent.train_every=0.25", "steps=12_000"]
    agent = distq.train("head=qr", "algorithm._target_=resets.Resetting", *four_updates_a_step, *sys.argv[1:])
