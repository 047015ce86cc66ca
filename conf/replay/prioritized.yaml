_target_: distq.replay.prioritized.Prioritized
name: prioritized
alpha: 0.5  # as in Rainbow
beta: ${tuned:beta,1.0}  # below 1, transitions with a large error count too often, which biases Z
beta_steps: ${tuned:beta_steps,100_000}  # over which it rises to 1
priority: error
