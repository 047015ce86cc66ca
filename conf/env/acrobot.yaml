# @package _global_
# Tuned on seeds 100 and up.
defaults: [gym, _self_]
env: {name: acrobot, id: Acrobot-v1, num_envs: 8}
steps: 100_000
tuned:
  v_min: -100
  v_max: 0
  lr: 2e-3
  qr: {num_atoms: 25, kappa: 1}
agent:
  lr_scale: {end: 0.05, steps: 100_000}
  n_step: 5
  double: true
  target_every: 100
  epsilon: {steps: 10_000}
network: {dueling: true}
replay: {capacity: 30_000}
eval: {every: 25_000}
