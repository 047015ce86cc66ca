# @package _global_
# What suits a Gymnasium environment with numbered states. Give env.id.
defaults: [gym, _self_]
env: {name: toytext, num_envs: 8, action_mask: false}  # the exact answers are for all actions
tuned: {lr: 3e-3, iqn: {num_atoms: 32}}
agent:
  n_step: 1  # the exact fixed points are those of one-step targets
  gamma: 0.95
  train_every: 8
  target_every: 200
network: {hidden: [64], norm: none}  # a table of values needs none
log: {every: 2000}
