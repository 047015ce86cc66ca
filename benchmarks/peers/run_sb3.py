"""sb3-contrib's QR-DQN on the benchmark's work."""

from harness import MinAtarFilters, begin, make_env
from sb3_contrib import QRDQN
from stable_baselines3.common.atari_wrappers import AtariWrapper
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

work = begin()
env, policy = make_env(work.env), "MlpPolicy"
network = {"n_quantiles": work.atoms, "net_arch": work.hidden}
if work.env == "breakout":
    atari = AtariWrapper(env)
    # Its convolutional extractor already ends in the layer of 512.
    env, policy, network["net_arch"] = VecFrameStack(DummyVecEnv([lambda: atari]), 4), "CnnPolicy", []
elif work.env == "minatar":
    network["features_extractor_class"] = MinAtarFilters

QRDQN(
    policy,
    env,
    learning_rate=work.lr,
    buffer_size=work.capacity,
    learning_starts=work.learning_starts,
    batch_size=work.batch,
    train_freq=work.train_every,
    target_update_interval=work.target_every,
    exploration_initial_eps=work.epsilon,
    exploration_final_eps=work.epsilon,
    policy_kwargs=network,
    device=work.device,
    seed=0,
).learn(10**9)
