# @package _global_
# How near does policy=cvar come to the exact best? The other risk studies take their settings from this one.
defaults:
  - override /env: stakes
  - override /policy: cvar
name: risk_stakes
policy: {alpha: 0.25}
agent:
  batch_size: 128
  train_every: 4
  lr_scale: {end: 0.01, steps: "${steps}"}  # the last updates' noise would blur the tail
eval: {every: 0}
log: {every: 5000}
checkpoint: {every: 0}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      seed: range(5)
