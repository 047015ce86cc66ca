# @package _global_
defaults: [gym, _self_]
env: {name: cartpole, id: CartPole-v1}
steps: 30_000
tuned: {v_min: 0, v_max: 100, lr: 2e-3, beta_steps: 15_000}
agent:
  lr_scale: {end: 0.05, steps: 30_000}
  weight_decay: 0.0
  train_every: 4
  target_every: 100
  epsilon: {end: 0, steps: 4000}
replay: {capacity: 10_000}
eval: {every: 5000}
