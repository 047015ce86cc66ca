"""An environment and a Hydra callback that write down what they were given."""

import os
from pathlib import Path

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv
from hydra.experimental.callback import Callback


class Telling(CartPoleEnv):
    """Leaves the variables that it was stepped under in its working directory."""

    def step(self, action):
        Path("seen.txt").write_text(f"{os.getenv('FOR_ALL')} {os.getenv('FOR_ONE')}")
        return super().step(action)


gym.register("Telling-v0", Telling)


class Noting(Callback):
    def on_job_start(self, config, **_):
        Path(f"start-{config.seed}.txt").write_text(config.hydra.runtime.output_dir)

    def on_job_end(self, config, job_return, **_):
        Path(f"end-{job_return.cfg.seed}.txt").write_text(str(job_return.return_value))
