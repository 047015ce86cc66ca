# @package _global_
# Vmin by Vmax on CartPole, where a perfect agent's return is 100. Only Vmax = 100 and [-50, 200] put an
# atom on it. The others' grids miss it, and so show the error of discretising.
name: support
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      support.v_min: -50,0,50
      support.v_max: 20,100,137,200
      seed: range(5)
