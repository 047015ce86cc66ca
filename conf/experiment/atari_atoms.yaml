# @package _global_
# The C51 paper's atom ablation, at its 200M frames and its ε of 0.05. Not yet run at full size.
defaults:
  - override /recipe: paper
  - override /env: atari
name: atari_atoms
steps: 50_000_000
env: {protocol: classic}
agent:
  epsilon: {end: 0.05}
eval: {episodes: 30}
checkpoint: {every: 250_000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.game: asterix,breakout,pong,qbert,seaquest
      head: dqn,c51
      head.num_atoms: 5,11,21,51
      seed: range(3)
