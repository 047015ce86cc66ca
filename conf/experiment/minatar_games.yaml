# @package _global_
# One setting on all five games. Young and Tian's scores are training returns: use distq-compare --metric train/return.
defaults:
  - override /env: minatar
name: minatar_games
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.game: asterix,breakout,freeway,seaquest,space_invaders
      head: qr
      seed: range(3)
