# @package _global_
policy:
  _target_: distq.policies.cvar.CVaR
  name: cvar
  alpha: 0.25
  mean_weight: 0.0
head:
  num_atoms: ${enough_atoms:${tuned:num_atoms,51}}
  tail: ${policy.alpha}
agent:
  n_step: 1  # a replayed step gets a new threshold, under which the later actions would have been others
  epsilon: {end: 0.2, steps: 30_000}  # a tail needs many samples, of each action that some threshold would choose
actor: {twins: false}  # the lower of the two is picked by its mean, which says little of its tail
