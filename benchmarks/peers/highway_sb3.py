"""The score of SB3's DQN on highway-fast-v0, with the settings of highway-env's own example. Give a seed."""

import sys

import gymnasium as gym
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.evaluation import evaluate_policy

torch.set_num_threads(1)
model = DQN(
    "MlpPolicy",
    gym.make("highway_env:highway-fast-v0"),
    policy_kwargs={"net_arch": [256, 256]},
    learning_rate=5e-4,
    buffer_size=15_000,
    learning_starts=200,
    batch_size=32,
    gamma=0.8,
    train_freq=1,
    target_update_interval=50,
    seed=int(sys.argv[1]),
).learn(20_000)
print(f"{evaluate_policy(model, model.get_env(), n_eval_episodes=30)[0]:.1f}")
