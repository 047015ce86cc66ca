"""Distributional dynamic programming on finite MDPs."""
