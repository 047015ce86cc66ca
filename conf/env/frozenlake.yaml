# @package _global_
# At γ = 0.99, or with 51 quantiles, the quantile projection's own fixed point is far from the truth.
defaults: [toytext, _self_]
env: {name: frozenlake, id: FrozenLake-v1}
steps: 80_000
tuned:
  v_min: 0
  v_max: 1
  beta_steps: 40_000
  qr: {num_atoms: 200}
agent:
  lr_scale: {end: 0.02, steps: 70_000}
  epsilon: {end: 0.2, steps: 30_000}
eval: {every: 20_000, episodes: 100}
