# @package _global_
# Needs the `mujoco` extra.
defaults: [gym, _self_]
env: {name: hopper, id: Hopper-v5}
steps: 100_000
replay: {capacity: 1_000_000}
log: {every: 2500}
