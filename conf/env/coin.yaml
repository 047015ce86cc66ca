# @package _global_
# One state that pays 0 or 1 for ever. The rewards are the return's binary digits, so Z is uniform on [0, 2].
defaults: [finite, _self_]
env:
  name: coin
  states:
    - - [{probability: 0.5, reward: 0, to: 0}, {probability: 0.5, reward: 1, to: 0}]
tuned:
  v_min: 0
  v_max: 2
  qr: {num_atoms: 101}
agent: {gamma: 0.5}
