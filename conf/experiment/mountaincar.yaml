# @package _global_
defaults:
  - override /env: mountaincar
name: mountaincar
eval: {episodes: 50}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(10)
