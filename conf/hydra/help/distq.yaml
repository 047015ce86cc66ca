app_name: distq-train
header: ""
footer: ""
template: |
  distq-train: train a distributional RL agent, or with -m a sweep of them.

  Usage: distq-train [-m] [GROUP=OPTION ...] [KEY=VALUE ...]      (in a checkout: python train.py ...)

  Groups
  $APP_CONFIG_GROUPS
  Main keys (every period counts environment steps)
    name            the folder under outputs/ or multirun/; launching into it again continues it
    seed, steps     the random seed and the budget
    head.           num_atoms, kappa
    support.        v_min, v_max
    env.            id (gym), game (atari, minatar), protocol (Atari), num_envs, wrappers, action_mask, finite_horizon
    agent.          gamma, n_step, double, lr, batch_size, learning_starts, train_every, target_every, target_tau
    agent.epsilon.  start, end, steps
    network.        hidden, encoder, normalize, norm, activation, dueling, noisy
    policy.         alpha (cvar, step_cvar), mean_weight (cvar), goal (goal), path (table, saved)
    hardware.       threads, precision, capture, jobs
    others          init, replay.capacity, eval.every, eval.episodes, checkpoint.every

  Examples
    distq-train head=qr env=breakout name=first
    distq-train env=gym env.id=Acrobot-v1
    distq-train head=qr env=pendulum
    distq-train head=qr env=stakes policy=cvar policy.alpha=0.25
    distq-train -m name=grid head=c51,qr head.num_atoms=11,51 'seed=range(5)'
    distq-train -m experiment=atoms
    distq-train head=qr env=pong --cfg job --resolve      (show every key, and train nothing)

  Also: distq-compare DIR..., distq-evaluate RUN, distq-exact
