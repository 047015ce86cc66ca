# @package _global_
defaults:
  - risk_stakes
  - override /env: trades
name: risk_trades
policy: {alpha: 0.1}
