# @package _global_
# Tuned on seeds 100 and up.
defaults: [gym, _self_]
env: {name: acrobot, id: Acrobot-v1, num_envs: 4}
steps: 60_000
tuned: {v_min: -100, v_max: 0, lr: 2e-3}
agent:
  lr_scale: {end: 0.05, steps: 60_000}
  n_step: 5
  double: true
  epsilon: {end: 0.02, steps: 10_000}
network: {rescale: true}
