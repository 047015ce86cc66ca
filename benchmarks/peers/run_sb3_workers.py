"""sb3-contrib's QR-DQN on copies of a slow simulator, each in a process of its own."""

import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
from harness import begin
from sb3_contrib import QRDQN
from stable_baselines3.common.vec_env import SubprocVecEnv

if __name__ == "__main__":
    work, copies, sleep = begin(), int(sys.argv[2]), float(sys.argv[3])
    sys.path.append(str(Path(__file__).parents[1]))
    QRDQN(
        "MlpPolicy",
        SubprocVecEnv([partial(gym.make, "simulators:Cart-v0", sleep=sleep)] * copies, "fork"),
        learning_rate=work.lr,
        buffer_size=work.capacity,
        learning_starts=work.learning_starts,
        batch_size=work.batch,
        train_freq=1,  # a step of all the copies
        gradient_steps=copies // work.train_every,
        target_update_interval=work.target_every,
        exploration_initial_eps=work.epsilon,
        exploration_final_eps=work.epsilon,
        policy_kwargs={"n_quantiles": work.atoms, "net_arch": work.hidden},
        device="cpu",
        seed=0,
    ).learn(10**9)
