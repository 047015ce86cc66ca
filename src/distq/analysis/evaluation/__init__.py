"""Playing an agent, and judging its scores and its distributions."""
