# @package _global_
# A quick first run. Nothing falls over here, so it needs no twins, and half the updates of the recipe.
defaults: [gym, _self_]
env: {name: pendulum, id: Pendulum-v1}
steps: 20_000
tuned: {beta_steps: 20_000}
agent: {train_every: 1}
actor: {twins: false}
eval: {every: 5000}
