# @package _global_
# An MDP written out in YAML: states[s][a] lists outcomes, and one without `to` ends the episode.
env:
  _target_: distq.envs.finite.Finite
  name: finite
  states: ???
  time_limit: 100
  num_envs: 8
steps: 40_000
tuned: {beta_steps: 15_000}
agent:
  lr: ${tuned:lr,3e-3}
  lr_scale: {end: 0.01, steps: 30_000}
  batch_size: 128
  train_every: 8
  target_every: 200
  epsilon: {end: 0.5, steps: 1000}  # every action's return is of interest
network: {hidden: [64]}
eval: {episodes: 100}
log: {every: 2000}
