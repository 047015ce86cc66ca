# @package _global_
# Tuned on seeds 100 and up.
defaults: [gym, _self_]
env: {name: mountaincar, id: MountainCar-v0}
steps: 60_000
tuned: {v_min: -100, v_max: 0, lr: 3e-3, beta_steps: 30_000}
agent:
  lr_scale: {end: 0.05, steps: 60_000}
  epsilon: {steps: 30_000}
  explore_for: 30  # a new random action at every step never builds up speed
