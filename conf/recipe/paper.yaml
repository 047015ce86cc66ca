# @package _global_
# The plain published agents: one step, uniform replay and no extras.
tuned:
  kappa: 1  # QR-DQN-1 and IQN. It narrows Z
  beta: 0.4  # of prioritized replay, as in Rainbow. It biases Z
recipe:
  name: paper
  kind: null  # from the environment
  image:  # what dqn_zoo, Dopamine, CleanRL and RL Zoo share on Atari
    steps: 10_000_000
    tuned:
      lr: 5e-5
      beta_steps: 10_000_000  # over the whole budget, as in Rainbow
      c51: {lr: 2.5e-4}
      qr: {num_atoms: 200}
      iqn: {num_atoms: 64}
      dqn: {lr: 1e-4}
      sticky: {learning_starts: 20_000, target_every: 8000, epsilon_steps: 250_000}  # Dopamine
      classic: {learning_starts: 50_000, target_every: 10_000, epsilon_steps: 1_000_000}  # the C51 and QR-DQN papers
    agent:
      adam_eps: 3.125e-4  # 0.01 / 32
      batch_size: 32
      learning_starts: ${tuned:${oc.select:env.protocol,sticky}.learning_starts}
      target_every: ${tuned:${oc.select:env.protocol,sticky}.target_every}
      epsilon:
        end: 0.01
        steps: ${tuned:${oc.select:env.protocol,sticky}.epsilon_steps}
    network: {hidden: [512]}
  grid:  # Young and Tian 2019, with Adam
    tuned: {lr: 2.5e-4}
    agent:
      adam_eps: 3.125e-4
      batch_size: 32
      learning_starts: 5000
      train_every: 1
      target_every: 1000
      epsilon: {end: 0.1, steps: 100_000}
    network: {hidden: [128]}
  continuous:  # the sizes and rates of SAC (Haarnoja et al. 2018)
    tuned: {lr: 3e-4}
    agent:
      batch_size: 256
      train_every: 1
      target_tau: 0.005
      epsilon: {end: 0, steps: 2000}
    network: {hidden: [256, 256]}
    actor: {hidden: [256, 256]}
