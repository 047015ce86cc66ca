# @package _global_
env:
  _target_: distq.envs.finite.Finite
  name: finite
  states: ???
  time_limit: 100
  num_envs: 8
steps: 40_000
tuned: {lr: 3e-3, beta_steps: 15_000, iqn: {num_atoms: 32}}
agent:
  n_step: 1
  lr_scale: {end: 0.01, steps: 30_000}
  batch_size: 128
  train_every: 8
  target_every: 200
  epsilon: {end: 0.5, steps: 1000}
network: {hidden: [64], norm: none}
eval: {episodes: 100}
log: {every: 2000}
