# @package _global_
defaults:
  - risk_stakes
name: risk_continuous
steps: 60_000
env: {kwargs: {continuous: true}}
eval: {episodes: 1000}
hydra:
  sweeper:
    params:
      head: qr
      seed: range(3)
