# @package _global_
defaults:
  - override /env: minatar
name: minatar
steps: 400_000
eval: {every: 50_000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: dqn,c51,qr
      seed: range(3)
