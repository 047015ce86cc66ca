# @package _global_
# One setting on three bodies. Needs the `mujoco` extra.
name: mujoco
eval: {every: 25_000, episodes: 20}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: hopper,halfcheetah,walker2d
      head: qr
      seed: range(3)
