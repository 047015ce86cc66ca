"""From format 2 to format 3."""

from copy import deepcopy
from typing import Any

# Each key that format 3 added, with the value that means what its absence meant.
ADDED_KEYS: dict[str, dict[str, Any]] = {}


def config(stored: dict[str, Any]) -> dict[str, Any]:
    migrated = deepcopy(stored)
    for section, added in deepcopy(ADDED_KEYS).items():
        migrated[section] = added | migrated.get(section, {})
    return migrated


def agent(saved: dict[str, Any]) -> dict[str, Any]:
    """Migrate `last.pt` or `best.pt`. It keeps its hash, by which runs under `policy=saved` know it."""
    policy = saved["policy"]
    return saved | {"config": config(saved["config"]), "policy": agent(policy) if isinstance(policy, dict) else policy}


def resume(saved: dict[str, Any]) -> dict[str, Any]:
    history = saved["history"]
    return saved | {"history": history | {"best": history["best"] and agent(history["best"])}}
