# @package _global_
# The default recipe on four Atari games that it was not tuned on.
defaults:
  - override /env: atari
  - override /head: qr
name: modern_games
steps: 300_000
eval: {every: 0, episodes: 20}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.game: name_this_game,phoenix,qbert,battle_zone
      seed: range(2)
