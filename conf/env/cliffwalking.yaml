# @package _global_
defaults: [toytext, _self_]
env: {name: cliffwalking, id: CliffWalking-v1, time_limit: 100}  # it has no limit of its own
steps: 40_000
tuned:
  v_min: -120  # one fall costs 100
  v_max: 0
  lr: 3e-3
  c51: {num_atoms: 121}
agent:
  epsilon: {end: 0.1, steps: 10_000}
