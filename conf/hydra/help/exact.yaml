app_name: distq-exact
header: ""
footer: ""
template: |
  distq-exact: return distributions on a finite MDP, by distributional dynamic programming.

  Usage: distq-exact [GROUP=OPTION ...] [KEY=VALUE ...]

    env             frozenlake (the default), cliffwalking, taxi, coin, risky, stakes, or toytext with env.id
    head            c51 or qr, with head.num_atoms; iqn is solved as qr, and dqn gives Q
    projection      linear, nearest, stochastic, two_hot, hl_gauss
    support         env, auto, symmetric, symlog, with support.v_min and support.v_max
    policy          greedy or step_cvar for control; cvar for the best CVaR; uniform, table or saved to evaluate one
    others          name, agent.gamma, exact.iterations, exact.tolerance

  Examples
    distq-exact env=taxi
    distq-exact env=stakes policy=cvar policy.alpha=0.25
    distq-exact experiment=theory
