"""Bringing what earlier releases stored up to today's format. Files change only when a run writes them anew.

Each module takes one format to the next, with the functions `config`, `agent` and `resume`.
"""

from typing import Any

from distq.storage.migrations import from_1, from_2, from_3

STEPS = (from_1, from_2, from_3)


def format_of_unversioned(stored: dict[str, Any]) -> int:
    """Return the format of a config that does not state it. Format 2 added the `optimizer`."""
    return 2 if "optimizer" in stored else 1


def config(stored: dict[str, Any], stored_format: int) -> dict[str, Any]:
    for step in STEPS[stored_format - 1 :]:
        stored = step.config(stored)
    return stored


def checkpoint(saved: dict[str, Any], stored_format: int) -> dict[str, Any]:
    """Migrate a saved agent, or all that a resume needs."""
    for step in STEPS[stored_format - 1 :]:
        saved = step.agent(saved) if "weights" in saved else step.resume(saved)
    return saved
