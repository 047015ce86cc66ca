"""A trained agent, apart from its training."""
