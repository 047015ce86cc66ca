# @package _global_
# Needs the `mujoco` extra.
defaults:
  - override /env: hopper
name: hopper
eval: {every: 25_000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(3)
