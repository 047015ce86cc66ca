# @package _global_
defaults:
  - override /env: lunarlander
name: lunarlander
eval: {episodes: 50}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(5)
