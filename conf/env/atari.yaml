# @package _global_
# The settings that dqn_zoo, Dopamine, CleanRL and RL Zoo share.
env:
  _target_: distq.envs.atari.Atari
  name: atari
  game: ???
  protocol: sticky
steps: 10_000_000
tuned:
  v_min: -10
  v_max: 10
  lr: 5e-5
  beta_steps: 10_000_000  # over the whole budget, as in Rainbow
  c51: {lr: 2.5e-4}
  qr: {num_atoms: 200, kappa: 1}
  iqn: {num_atoms: 64, kappa: 1}
  dqn: {lr: 1e-4, kappa: 1}
  sticky: {learning_starts: 20_000, target_every: 8000, epsilon_steps: 250_000}  # Dopamine
  classic: {learning_starts: 50_000, target_every: 10_000, epsilon_steps: 1_000_000}  # the C51 and QR-DQN papers
agent:
  adam_eps: 3.125e-4  # 0.01 / 32
  batch_size: 32
  train_every: 4
  learning_starts: ${tuned:${env.protocol}.learning_starts}
  target_every: ${tuned:${env.protocol}.target_every}
  epsilon:
    end: 0.01
    steps: ${tuned:${env.protocol}.epsilon_steps}
network: {hidden: [512]}
replay: {capacity: 1_000_000}
eval: {every: 250_000, episodes: 5, epsilon: 0.001, max_steps: 27_000}
log: {every: 5000}
checkpoint: {every: 25_000}
