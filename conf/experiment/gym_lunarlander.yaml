# @package _global_
# As experiment=gym_classics, with a longer budget.
defaults:
  - override /env: gym
name: gym_lunarlander
env: {id: LunarLander-v3}
steps: 300_000
eval: {every: 100_000, episodes: 30}
log: {every: 5000}
checkpoint: {every: 100_000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(5)
