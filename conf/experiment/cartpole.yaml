# @package _global_
defaults:
  - override /env: cartpole
name: cartpole
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(10)
