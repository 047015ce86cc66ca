# @package _global_
# A fair coin pays 0 or 10. Then comes nothing, or a gamble of +10 and −20, which only the unlucky should take.
defaults: [finite, _self_]
env:
  name: catch_up
  states:
    - - &coin [{probability: 0.5, reward: 0, to: 1}, {probability: 0.5, reward: 10, to: 1}]
      - *coin
    - - [{reward: 0}]
      - [{probability: 0.75, reward: 10}, {probability: 0.25, reward: -20}]
agent: {gamma: 1.0}
