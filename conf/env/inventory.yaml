# @package _global_
# Order two products for 30 days.
defaults: [gym, _self_]
env: {name: inventory, id: "distq.envs.risk_tasks:Inventory", time_limit: 30, finite_horizon: true}
steps: 300_000
agent: {gamma: 1.0}
eval: {every: 100_000}
log: {every: 5000}
checkpoint: {every: 100_000}
