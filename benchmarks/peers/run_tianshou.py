"""Tianshou's C51 on the benchmark's work, in a bare loop with none of its trainer's logging."""

from harness import begin, make_env
from tianshou.algorithm import C51
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.env.atari.atari_network import C51Net
from tianshou.env.atari.atari_wrapper import wrap_deepmind
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

work = begin()
env = make_env(work.env)
actions = int(env.action_space.n)
if work.env == "breakout":
    env = wrap_deepmind(env)
    network = C51Net(c=4, h=84, w=84, action_shape=[actions], num_atoms=work.atoms)
    replay = VectorReplayBuffer(work.capacity, 1, ignore_obs_next=True, save_only_last_obs=True, stack_num=4)
else:
    shape = env.observation_space.shape
    network = Net(state_shape=shape, action_shape=actions, hidden_sizes=work.hidden, softmax=True, num_atoms=work.atoms)
    replay = VectorReplayBuffer(work.capacity, 1)

policy = C51Policy(network, env.action_space, None, work.atoms, *work.support, eps_training=work.epsilon)
adam = AdamOptimizerFactory(lr=work.lr)
algorithm = C51(policy=policy, optim=adam, target_update_freq=work.target_every // work.train_every)
collector = Collector(algorithm, DummyVectorEnv([lambda: env]), replay, exploration_noise=True)
collector.reset()
collector.collect(n_step=work.learning_starts, random=True)
with policy_within_training_step(policy):
    while True:
        collector.collect(n_step=work.train_every)
        algorithm.update(replay, work.batch)
