name: null
seed: 0
steps: 130
env:
  _target_: distq.envs.registered.Registered
  name: gym
  num_envs: 1
  id: toys:Lights-v0
  kwargs:
    size: 4
  time_limit: null
  reward_scale: 1.0
head:
  _target_: distq.heads.quantile.Quantile
  name: qr
  num_atoms: 3
  kappa: 0.0
policy:
  _target_: distq.policies.greedy.Greedy
  name: greedy
target:
  _target_: distq.targets.bellman.Bellman
  name: bellman
replay:
  _target_: distq.replay.uniform.Replay
  name: uniform
  capacity: 60
agent:
  gamma: 0.99
  n_step: 1
  double: false
  lr: 0.001
  lr_scale:
    start: 1.0
    end: 1.0
    steps: 0
  adam_eps: 1.0e-08
  max_grad_norm: null
  batch_size: 8
  learning_starts: 40
  train_every: 4
  target_every: 50
  epsilon:
    start: 1.0
    end: 0.05
    steps: 100
  explore_for: 1
network:
  hidden:
  - 5
  - 4
  encoder: auto
  dueling: true
  noisy: true
  rescale: false
eval:
  every: 100
  episodes: 2
  epsilon: 0.0
  max_steps: 20
log:
  every: 100
checkpoint:
  every: 100
hardware:
  name: auto
  accelerator: auto
  threads: 1
  precision: float32
  jobs: null
  pack: null
  retries: 2
  stall_seconds: 600.0
  slurm: null
logger:
  name: none
  project: distq
  entity: null
