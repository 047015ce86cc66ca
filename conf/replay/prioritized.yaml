_target_: distq.replay.prioritized.Prioritized
name: prioritized
alpha: 0.5  # alpha and beta as in Rainbow
beta: 0.4
beta_steps: ${tuned:beta_steps,100_000}  # Z is biased until beta is 1, so short presets bring their own
