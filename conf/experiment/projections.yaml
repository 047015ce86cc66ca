# @package _global_
name: projections
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      projection: linear,stochastic,nearest,two_hot,hl_gauss
      seed: range(5)
