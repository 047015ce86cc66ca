# @package _global_
# Needs `pip install highway-env`.
defaults:
  - override /env: gym
name: highway
env: {id: "highway_env:highway-fast-v0"}
steps: 20_000
eval: {every: 0, episodes: 30}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: qr
      seed: range(3)
