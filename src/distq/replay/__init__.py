"""Replay for a pack of runs. Members share arrays, and never data."""
