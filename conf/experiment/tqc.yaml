# @package _global_
# TQC (Kuznetsov et al. 2020). Its entropy bonus and its dropped quantiles bias Z, which is no longer the real return's.
defaults:
  - override /recipe: paper
  - override /head: qr
  - override /env: pendulum
name: tqc
head: {num_atoms: 25}
actor: {critics: 2, entropy_bonus: true, drop: 0.08}  # 2 of each critic's 25, as in sb3-contrib
