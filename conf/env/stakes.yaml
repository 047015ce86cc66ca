# @package _global_
# In each of five rounds, stake 0, 1 or 4. It is won three times in four, or else lost.
defaults: [gym, _self_]
env:
  name: stakes
  id: distq.envs.risk_tasks:Stakes
  kwargs: {rounds: 5, stakes: [0, 1, 4], chance: 0.75, odds: 1, continuous: false}
agent: {gamma: 1.0}
eval: {every: 25_000}
