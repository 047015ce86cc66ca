# @package _global_
# The network, batch and replay of Young and Tian 2019, with Adam and a quarter of the updates. Tuned on seed 100.
env:
  _target_: distq.envs.minatar.MinAtar
  name: minatar
  game: breakout
  num_envs: 8
steps: 1_000_000
tuned:
  v_min: 0
  v_max: 20
  lr: 1e-3
  kappa: 1
  beta_steps: 1_000_000
  iqn: {num_atoms: 8}
agent:
  n_step: 3
  adam_eps: 3.125e-4
  batch_size: 32
  learning_starts: 5000
  target_every: 1000
  epsilon: {end: 0.1, steps: 50_000}
network: {hidden: [128]}
eval: {every: 100_000, episodes: 30, epsilon: 0.001}
log: {every: 10_000}
checkpoint: {every: 100_000}
