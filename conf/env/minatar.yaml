# @package _global_
env:
  _target_: distq.envs.minatar.MinAtar
  name: minatar
  game: breakout
steps: 1_000_000
tuned: {v_min: 0, v_max: 20, capacity: 1_000_000}
agent:
  epsilon: {end: 0.1}  # that of its published scores (Young and Tian 2019)
eval: {every: 100_000, episodes: 30, epsilon: 0.001}
log: {every: 10_000}
checkpoint: {every: 100_000}
