# @package _global_
# In a file of its own, since an override in config.yaml would beat an experiment's choice of sweeper.
defaults:
  - override /hydra/sweeper: distq
