# @package _global_
# The default recipe with no preset, and so with no bounds.
defaults:
  - override /env: gym
name: gym_classics
eval: {every: 25_000, episodes: 30}
log: {every: 5000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.id: CartPole-v1,Acrobot-v1
      head: c51,qr
      seed: range(5)
