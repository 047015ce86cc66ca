"""Ways to represent Z(s, a), the distribution of the return."""
