# @package _global_
defaults:
  - risk_stakes
  - override /env: catch_up
name: risk_catch_up
steps: 10_000
policy: {alpha: 0.5}
