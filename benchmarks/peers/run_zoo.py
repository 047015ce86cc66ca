"""sb3-contrib with RL Zoo's settings (rl_zoo3 2.9.2). It prints each evaluation's mean for `time_to_score.py`."""

import sys

import torch
from sb3_contrib import QRDQN, TQC
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


def qr_dqn(quantiles: int, **settings: object) -> tuple[type, dict]:
    return QRDQN, settings | {"policy_kwargs": {"net_arch": [256, 256], "n_quantiles": quantiles}}


# The steps over which its schedules run, the algorithm and its arguments.
ZOO = {
    "CartPole-v1": (
        50_000,
        *qr_dqn(
            10,
            learning_rate=2.3e-3,
            batch_size=64,
            buffer_size=100_000,
            learning_starts=1000,
            target_update_interval=10,
            train_freq=256,
            gradient_steps=128,
            exploration_fraction=0.16,
            exploration_final_eps=0.04,
        ),
    ),
    "Acrobot-v1": (
        100_000,
        *qr_dqn(
            25,
            learning_rate=6.3e-4,
            batch_size=128,
            buffer_size=50_000,
            learning_starts=0,
            target_update_interval=250,
            train_freq=4,
            gradient_steps=-1,
            exploration_fraction=0.12,
            exploration_final_eps=0.1,
        ),
    ),
    "LunarLander-v3": (
        100_000,
        *qr_dqn(
            170,
            learning_rate=lambda share_left: 1.5e-3 * share_left,
            batch_size=128,
            buffer_size=100_000,
            learning_starts=10_000,
            gamma=0.995,
            target_update_interval=1,
            train_freq=256,
            gradient_steps=-1,
            exploration_fraction=0.24,
            exploration_final_eps=0.18,
        ),
    ),
    "Pendulum-v1": (20_000, TQC, {"learning_rate": 1e-3}),
}


class Evaluate(BaseCallback):
    """Plays the episodes side by side, as distq does."""

    def __init__(self, env_id: str, seed: int, period: int, episodes: int) -> None:
        super().__init__()
        self.envs, self.period = make_vec_env(env_id, episodes, seed=10_000 * (seed + 1)), period

    def _on_step(self) -> bool:
        if self.num_timesteps % self.period == 0:
            print(evaluate_policy(self.model, self.envs, self.envs.num_envs)[0], flush=True)
        return True


if __name__ == "__main__":
    env_id, (seed, period, episodes) = sys.argv[1], map(int, sys.argv[2:])
    torch.set_num_threads(1)
    steps, algorithm, settings = ZOO[env_id]
    algorithm("MlpPolicy", env_id, seed=seed, device="cpu", **settings).learn(
        steps, Evaluate(env_id, seed, period, episodes)
    )
