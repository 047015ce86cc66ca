"""The policy whose return is learned: it acts, and it picks the next action of each target."""
