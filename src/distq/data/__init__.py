"""Logged episodes: reading them, checking them, and replaying them."""
