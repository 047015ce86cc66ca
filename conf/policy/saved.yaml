_target_: distq.agent.saved_policy.Saved
name: saved
path: ???  # a run's folder
