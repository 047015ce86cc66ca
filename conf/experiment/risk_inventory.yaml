# @package _global_
defaults:
  - risk_stakes
  - override /env: inventory
name: risk_inventory
steps: 150_000
policy: {alpha: 0.1}
eval: {episodes: 2000}
hydra:
  sweeper:
    params:
      head: qr
      seed: range(3)
