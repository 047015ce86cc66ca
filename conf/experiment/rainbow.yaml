# @package _global_
# Hessel et al. 2018, with their settings for Atari.
defaults:
  - override /head: c51
  - override /replay: prioritized
  - override /env: breakout
name: rainbow
tuned:
  classic: {learning_starts: 20_000, target_every: 8000}
agent:
  n_step: 3
  double: true
  lr: 6.25e-5
  adam_eps: 1.5e-4
  epsilon: {start: 0, end: 0}  # the noisy layers explore
network: {dueling: true, noisy: true}
