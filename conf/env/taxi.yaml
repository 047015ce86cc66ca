# @package _global_
defaults: [toytext, _self_]
env: {name: taxi, id: Taxi-v4}
steps: 120_000
tuned: {v_min: -30, v_max: 20}
agent:
  lr_scale: {end: 1.0}  # quantiles need the full rate to cross the range of its returns
  double: false
  epsilon: {end: 0.1, steps: 50_000}
eval: {every: 40_000, episodes: 50}
checkpoint: {every: 100_000}
