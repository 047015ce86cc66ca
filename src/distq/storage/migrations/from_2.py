"""From format 2 to format 3."""

import re
from copy import deepcopy
from typing import Any

# Each key that format 3 added, with the value that means what its absence meant.
ADDED_KEYS: dict[str, dict[str, Any]] = {
    "algorithm": {"_target_": None, "name": "auto"},
    "agent": {"scale_returns": False},
    "replay": {"sequence_length": 0},
    "trainer": {"max_time": None},
    "env": {"outputs": [], "workers": "auto"},
    "eval": {"env": {}},
    "log": {"info": []},
}


def config(stored: dict[str, Any]) -> dict[str, Any]:
    migrated = deepcopy(stored)
    for section, added in deepcopy(ADDED_KEYS).items():
        migrated[section] = added | migrated.get(section, {})
    if "cosines" in migrated["head"]:
        migrated["head"].setdefault("tail", None)
    if migrated.get("policy", {}).get("_target_") == "distq.policies.cvar.CVaR":
        migrated["policy"] |= {"_target_": "distq.policies.step_cvar.StepCVaR", "name": "step_cvar"}
    return migrated


def agent(saved: dict[str, Any]) -> dict[str, Any]:
    """Migrate `last.pt` or `best.pt`. It keeps its hash, by which runs under `policy=saved` know it."""
    policy = saved["policy"]
    return saved | {
        "config": config(saved["config"]),
        "weights": _weights(saved["weights"], saved["grid"]),
        "scaling": _scaling(saved["returns"], saved["grid"]),
        "policy": agent(policy) if isinstance(policy, dict) else policy,
    }


def resume(saved: dict[str, Any]) -> dict[str, Any]:
    history, collector = dict(saved["history"]), saved["collector"]
    restarts = history.pop("restarts")
    history["is_altered"] = bool(history.pop("callbacks_diverged", False) or restarts)
    history["best"] = history["best"] and agent(history["best"])
    data = {
        "buffer": saved["buffer"] | {"holds_reward": False},
        "sampler": saved["sampler"],
        "collector": collector
        | {
            "episode_start": [False] * len(collector["envs"]),
            "actions": None,
            "cuts_trace": [],
            "info": {},
            "crashed_mid_step": collector["is_torn"],
        },
        "samples_drawn": saved["algorithm"]["updates"],
        "restarts": restarts,
    }
    return {
        "algorithm": _algorithm(saved["algorithm"], collector["returns"], saved["buffer"]["steps"]),
        "gradients": saved["gradients"],
        "spaces": None,
        "data": data,
        "history": {name: value for name, value in history.items() if name not in ("evaluation", "stopped_at")},
        "callbacks": saved["callbacks"],
        "lightning": {},
    }


def _algorithm(saved: dict[str, Any], returns: list[float], step: int) -> dict[str, Any]:
    """Format 2 saved chosen parts of the algorithm, and format 3 saves its state dict."""
    optimizer = saved["optimizer"]
    attributes = {
        "updates": saved["updates"],
        "target_syncs": saved["syncs"],
        "scaling": _scaling(returns, saved["grid"]),
        "head_state": saved["head"],
        "metrics": {names: sums.sum(1) for names, sums in saved["metrics"].items()},
        "schedule": {"env_step": step},
        "optimization": optimizer | {"state": {f"online.{name}": state for name, state in optimizer["state"].items()}},
    }
    weights = {
        f"{network}.{name}": weight
        for network in ("online", "target")
        for name, weight in _weights(saved[network], saved["grid"]).items()
    }
    return weights | {"attributes": attributes}


def _scaling(extremes: list[float], grid: Any) -> dict[str, Any]:
    return {"next_step": 0, "next_update": 0, "extremes": extremes, "size": max(map(abs, extremes)), "grid": grid}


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
