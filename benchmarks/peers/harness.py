"""What the peers' scripts share: the work to do, its environment, and a clock on the optimiser."""

import json
import sys
import time
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

WARM_UP = 20  # updates before the clock starts


def begin() -> SimpleNamespace:
    """Read the work from the command line. The process prints when its timed updates began and ended, and exits."""
    work = SimpleNamespace(**json.loads(sys.argv[1]))
    torch.set_num_threads(work.threads)
    stamps: list[float] = []
    first: list[Any] = []

    def count(optimizer: Any, *_: Any) -> None:
        first[:] = first or [optimizer]
        if optimizer is not first[0]:  # an actor-critic steps several in each update
            return
        stamps.append(time.time())
        if len(stamps) > WARM_UP + work.steps // work.train_every:
            print(f"\n{stamps[WARM_UP]} {stamps[-1]}")
            sys.exit()

    register_optimizer_step_post_hook(count)
    return work


def make_env(name: str) -> gym.Env:
    """Return the environment without any of the peer's own wrappers."""
    if name == "breakout":
        import ale_py

        gym.register_envs(ale_py)
        return gym.make("BreakoutNoFrameskip-v4")
    if name == "minatar":
        from minatar.gym import BaseEnv

        return BaseEnv("breakout")
    return gym.make({"cartpole": "CartPole-v1", "pendulum": "Pendulum-v1"}[name])


class MinAtarFilters(torch.nn.Module):
    """MinAtar's convolution, which no peer ships."""

    features_dim = 16 * 8 * 8

    def __init__(self, *_: Any) -> None:
        super().__init__()
        self.conv = torch.nn.Conv2d(4, 16, 3)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.conv(images.permute(0, 3, 1, 2)).relu().flatten(1)
