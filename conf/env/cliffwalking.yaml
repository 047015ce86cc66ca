# @package _global_
defaults: [toytext, _self_]
env: {name: cliffwalking, id: CliffWalking-v1, time_limit: 100}  # it has no limit of its own
steps: 60_000
tuned:
  v_min: -120  # one fall costs 100
  v_max: 120  # so that an untrained head expects 0, and explores
  beta_steps: 30_000
  c51: {num_atoms: 241}
agent:
  lr_scale: {end: 0.05, steps: 60_000}
  epsilon: {end: 0.1, steps: 10_000}
  explore_for: 6  # a random walk falls off long before it finds the goal
