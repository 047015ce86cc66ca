# @package _global_
# The first 2M frames, under the protocol of nnabla-rl's published curves.
defaults:
  - override /recipe: paper
  - override /env: breakout
name: breakout
steps: 500_000
env: {protocol: classic}
eval: {every: 125_000, episodes: 20}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
