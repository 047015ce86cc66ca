# @package _global_
# Action 0 at the start is the safe route: 2.7 or 4.5. Action 1 is the risky one: −4.5, 6.48 or 9.72.
defaults: [finite, _self_]
env:
  name: risky
  states:
    - - [{to: 1}]
      - [{to: 2}]
    - - &road [{probability: 0.5, reward: 3}, {probability: 0.5, reward: 5}]
      - *road
    - - &ledge [{probability: 0.2, reward: -5}, {probability: 0.8, to: 3}]
      - *ledge
    - - &summit [{probability: 0.5, reward: 8}, {probability: 0.5, reward: 12}]
      - *summit
tuned:
  v_min: -5
  v_max: 12
  qr: {num_atoms: 20}  # every probability is a multiple of 1/20
agent: {gamma: 0.9}
