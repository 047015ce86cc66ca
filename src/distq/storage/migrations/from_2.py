"""From format 2 to format 3."""

import re
from copy import deepcopy
from typing import Any

# Each key that format 3 added, with the value that means what its absence meant.
ADDED_KEYS: dict[str, dict[str, Any]] = {
    "agent": {"scale_returns": False},
}


def config(stored: dict[str, Any]) -> dict[str, Any]:
    migrated = deepcopy(stored)
    for section, added in deepcopy(ADDED_KEYS).items():
        migrated[section] = added | migrated.get(section, {})
    return migrated


def agent(saved: dict[str, Any]) -> dict[str, Any]:
    """Migrate `last.pt` or `best.pt`. It keeps its hash, by which runs under `policy=saved` know it."""
    policy = saved["policy"]
    return saved | {
        "config": config(saved["config"]),
        "weights": _weights(saved["weights"], saved["grid"]),
        "scaling": _scaling(saved["returns"]),
        "policy": agent(policy) if isinstance(policy, dict) else policy,
    }


def resume(saved: dict[str, Any]) -> dict[str, Any]:
    algorithm, history = saved["algorithm"], saved["history"]
    networks = {name: _weights(algorithm[name], algorithm["grid"]) for name in ("online", "target")}
    return saved | {
        "algorithm": algorithm | networks | {"scaling": _scaling(saved["collector"]["returns"])},
        "buffer": saved["buffer"] | {"holds_reward": False},
        "history": history | {"best": history["best"] and agent(history["best"])},
    }


def _scaling(extremes: list[float]) -> dict[str, Any]:
    return {"next_step": 0, "next_update": 0, "extremes": extremes, "size": max(map(abs, extremes))}


def _weights(weights: dict[str, Any], grid: Any) -> dict[str, Any]:
    """Format 2 had outputs in real units, and scaled observations without a bound."""
    migrated = weights | {"scale": grid.new_ones(())}
    for name in weights:
        if match := re.fullmatch(r"(encoder\.encoders\.\d+\.standardize)\.gain", name):
            module = match[1]
            migrated[f"{module}.spread"] = 1 / migrated.pop(name)
            migrated[f"{module}.squash"] = grid.new_zeros(())
            del migrated[f"{module}.seen"]
    return migrated
