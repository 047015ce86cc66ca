name: null
seed: 0
steps: 300
env:
  _target_: distq.envs.registered.Registered
  name: cartpole
  num_envs: 1
  id: CartPole-v1
  kwargs: {}
  time_limit: null
  reward_scale: 1.0
head:
  _target_: distq.heads.implicit.Implicit
  name: iqn
  num_atoms: 8
  kappa: 0.0
  cosines: 4
policy:
  _target_: distq.policies.greedy.Greedy
  name: greedy
target:
  _target_: distq.targets.bellman.Bellman
  name: bellman
replay:
  _target_: distq.replay.uniform.Replay
  name: uniform
  capacity: 200
agent:
  gamma: 0.99
  n_step: 20
  double: true
  lr: 0.002
  lr_scale:
    start: 1.0
    end: 0.05
    steps: 30000
  adam_eps: 1.0e-08
  max_grad_norm: null
  batch_size: 8
  learning_starts: 40
  train_every: 4
  target_every: 50
  epsilon:
    start: 1.0
    end: 0.0
    steps: 4000
  explore_for: 1
network:
  hidden:
  - 16
  encoder: auto
  dueling: false
  noisy: false
  rescale: false
eval:
  every: 100
  episodes: 2
  epsilon: 0.0
  max_steps: 20
log:
  every: 50
checkpoint:
  every: 20000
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
