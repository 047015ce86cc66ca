# @package _global_
# The default recipe on its first million frames.
defaults:
  - override /env: breakout
name: modern_breakout
steps: 250_000
eval: {episodes: 20}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: qr
      seed: range(3)
