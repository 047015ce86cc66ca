# @package _global_
policy:
  _target_: distq.policies.goal.Goal
  name: goal
  goal: ???  # the discounted return to reach
agent:
  n_step: 1  # a replayed step gets a new threshold, under which the later actions would have been others
  epsilon: {end: 0.2, steps: 30_000}  # a tail needs many samples, of each action that some threshold would choose
actor: {twins: false}  # the lower of the two is picked by its mean, which says little of its tail
