# @package _global_
name: heads
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: dqn,c51,qr,iqn
      seed: range(5)
