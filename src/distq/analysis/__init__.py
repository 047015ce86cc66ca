"""Judging agents: playing them, solving finite tasks exactly, and comparing runs."""
