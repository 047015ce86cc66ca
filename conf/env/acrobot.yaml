# @package _global_
# The last swing takes much training for each step. The sizes are RL Baselines3 Zoo's for QR-DQN.
defaults: [gym, _self_]
env: {name: acrobot, id: Acrobot-v1}
steps: 100_000
tuned: {v_min: -100, v_max: 0}
agent: {batch_size: 128, train_every: 1}
replay: {capacity: 50_000}
eval: {every: 25_000}
