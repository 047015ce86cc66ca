# @package _global_
# What suits a Gymnasium environment with numbered states. Give env.id.
defaults: [gym, _self_]
env: {name: toytext, num_envs: 8, action_mask: false}  # the exact answers are for all actions
agent:
  gamma: 0.95
  batch_size: 64
  lr: ${tuned:lr,3e-3}
  train_every: 8
  target_every: 200
network: {hidden: [64]}
log: {every: 2000}
