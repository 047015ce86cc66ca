# @package _global_
# RL Baselines3 Zoo's settings for QR-DQN, with a falling rate. Checked on seeds 100 and up.
defaults: [gym, _self_]
env: {name: acrobot, id: Acrobot-v1, num_envs: 8}
steps: 100_000
tuned:
  v_min: -100
  v_max: 0
  lr: 6.3e-4
  qr: {num_atoms: 25, kappa: 1}
  iqn: {num_atoms: 8}
agent:
  lr_scale: {end: 0.1, steps: 100_000}
  adam_eps: 7.8e-5  # 0.01 / 128
  batch_size: 128
  train_every: 1
  epsilon: {end: 0.1, steps: 12_000}
network: {hidden: [256, 256]}
replay: {capacity: 50_000}
eval: {every: 25_000}
