# @package _global_
# Hessel et al. 2018. Their protocol and budget are env.protocol=classic steps=50_000_000 replay.beta_steps=50_000_000.
defaults:
  - override /recipe: paper
  - override /head: c51
  - override /replay: prioritized
  - override /env: breakout
name: rainbow
tuned:
  atari: {lr: 6.25e-5}
  classic: {learning_starts: 20_000, target_every: 8000}
agent:
  n_step: 3
  double: true
  lr: ${tuned:${env.name}.lr,${tuned:lr,1e-3}}  # any other environment keeps its own rate
  adam_eps: 1.5e-4
  epsilon: {start: 0, end: 0}  # the noisy layers explore
network: {dueling: true, noisy: true, noisy_sigma: 0.1}  # σ and the priority as in dqn_zoo and Dopamine
replay: {priority: loss}
