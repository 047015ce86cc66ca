# @package _global_
defaults: [gym, _self_]
env: {name: cartpole, id: CartPole-v1}
steps: 30_000
tuned: {v_min: 0, v_max: 100}
agent:
  n_step: 3
  double: true
  target_every: 100
  epsilon: {end: 0.02, steps: 8000}
