# @package _global_
defaults: [gym, _self_]
env: {name: pendulum, id: Pendulum-v1}
steps: 20_000
tuned: {beta_steps: 20_000}
eval: {every: 5000}
