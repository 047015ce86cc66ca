"""Environments, all through Gymnasium."""
