# @package _global_
# Atoms by bounds, on a task where both matter.
defaults:
  - override /env: minatar
name: minatar_atoms
steps: 120_000
eval: {every: 40_000, episodes: 50}
checkpoint: {every: 0}
# MinAtar's own small network, at a steady rate. It is quicker than the recipe's.
network: {encoder: auto, hidden: [128], zero_output: false}
agent:
  lr_scale: {end: 1.0, steps: 0}
  adam_eps: 1e-5
  weight_decay: 0.0
  batch_size: 32
  train_every: 4
  target_every: 200
replay: {capacity: 100_000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr,dqn
      head.num_atoms: 5,11,21,51
      support: "{v_min:0,v_max:1},{v_min:0,v_max:10},{v_min:-100,v_max:100}"
      seed: range(3)
