# @package _global_
# Tuned on seeds 100 and up.
defaults: [gym, _self_]
env: {name: lunarlander, id: LunarLander-v3, num_envs: 8}
steps: 200_000
tuned: {v_min: -200, v_max: 200, lr: 1.5e-3, kappa: 1, iqn: {num_atoms: 8}}
agent:
  gamma: 0.995
  lr_scale: {end: 0.05, steps: 200_000}
  n_step: 10  # with fewer, the lander learns to hover
  target_every: 100
  double: true
  epsilon: {end: 0.1, steps: 30_000}
replay: {capacity: 50_000}
eval: {every: 25_000}
log: {every: 2500}
checkpoint: {every: 50_000}
