# @package _global_
defaults:
  - override /env: minatar
name: minatar
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: dqn,c51,qr
      seed: range(3)
