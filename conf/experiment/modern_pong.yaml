# @package _global_
# The default recipe on a game that it was not tuned on.
defaults:
  - override /env: pong
name: modern_pong
steps: 500_000
eval: {episodes: 10}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: qr
