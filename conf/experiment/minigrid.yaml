# @package _global_
# Needs `pip install minigrid`.
defaults:
  - override /env: gym
name: minigrid
env: {wrappers: [minigrid.wrappers.ImgObsWrapper]}
steps: 200_000
eval: {every: 50_000, episodes: 30}
log: {every: 5000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.id: minigrid:MiniGrid-Empty-5x5-v0,minigrid:MiniGrid-DoorKey-5x5-v0
      head: c51,qr
      seed: range(3)
