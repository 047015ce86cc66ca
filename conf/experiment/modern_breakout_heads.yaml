# @package _global_
# The other heads, beside experiment=modern_breakout.
defaults:
  - override /env: breakout
name: modern_breakout_heads
steps: 250_000
eval: {episodes: 20}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,iqn
