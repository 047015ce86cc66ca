"""Stand-ins for users' environments. They import no PyTorch."""

import time

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv


class Cart(CartPoleEnv):
    """CartPole, whose every step first waits for `sleep` seconds and computes for `compute` seconds."""

    def __init__(self, sleep: float = 0.0, compute: float = 0.0) -> None:
        super().__init__()
        self.sleep, self.compute = sleep, compute

    def step(self, action: int) -> tuple:
        if self.sleep:
            time.sleep(self.sleep)
        if self.compute:
            end = time.thread_time() + self.compute
            while time.thread_time() < end:
                pass
        return super().step(action)


gym.register("Cart-v0", Cart, max_episode_steps=500)
