# distq-exact takes the groups and keys of training, and ignores those about learning.
defaults:
  - config
  - _self_
  - override env: frozenlake
  - override hydra/launcher: basic
  - override hydra/help: exact

exact:
  iterations: 5000
  tolerance: 1e-7
