"""From format 3 to format 4, which added `actor.twins`."""

from typing import Any


def config(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"actor": {"twins": False} | stored.get("actor", {})}


def agent(saved: dict[str, Any]) -> dict[str, Any]:
    """Migrate `last.pt` or `best.pt`, and any agent that it holds as its policy."""
    policy = saved["policy"]
    return saved | {"config": config(saved["config"]), "policy": agent(policy) if isinstance(policy, dict) else policy}


def resume(saved: dict[str, Any]) -> dict[str, Any]:
    history = saved["history"]
    return saved | {"history": history | {"best": history["best"] and agent(history["best"])}}
