# @package _global_
# Twenty trades that may be skipped. Each wins 3,000 or loses 1,000, with even chances.
defaults: [stakes, _self_]
env:
  name: trades
  kwargs: {rounds: 20, stakes: [0, 1000], chance: 0.5, odds: 3}
