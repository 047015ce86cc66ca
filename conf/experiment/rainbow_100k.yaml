# @package _global_
# Data-efficient Rainbow for Atari 100k (van Hasselt, Hessel and Aslanides 2019).
defaults: [rainbow, _self_]
name: rainbow_100k
steps: 100_000
env: {protocol: classic}
agent:
  n_step: 20
  lr: 1e-4
  max_grad_norm: 10
  learning_starts: 1600
  train_every: 1
  target_every: 2000
network: {encoder: efficient, hidden: [256]}
replay: {capacity: 100_000, beta_steps: 100_000}
eval: {every: 10_000, episodes: 10}
