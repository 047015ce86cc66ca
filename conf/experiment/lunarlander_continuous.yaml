# @package _global_
defaults:
  - override /env: gym
name: lunarlander_continuous
env: {id: LunarLanderContinuous-v3}
steps: 100_000
eval: {every: 20_000, episodes: 30}
log: {every: 2500}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(3)
