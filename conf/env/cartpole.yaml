# @package _global_
# Tuned on seeds 100 and up.
defaults: [gym, _self_]
env: {name: cartpole, id: CartPole-v1, num_envs: 4}
steps: 40_000
tuned: {v_min: 0, v_max: 100}
agent:
  lr_scale: {end: 0.05, steps: 40_000}
  n_step: 5
  double: true
  target_every: 100
  epsilon: {end: 0.02, steps: 8000}
eval: {every: 5000}
