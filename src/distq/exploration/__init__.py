"""Ways to act in training that differ from the policy, so that other actions are tried."""
