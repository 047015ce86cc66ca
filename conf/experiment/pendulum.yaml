# @package _global_
defaults:
  - override /env: pendulum
name: pendulum
eval: {every: 0, episodes: 100}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(10)
