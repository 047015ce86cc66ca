# @package _global_
defaults:
  - risk_stakes
  - override /env: trades
name: risk_trades
steps: 30_000
policy: {alpha: 0.1}
