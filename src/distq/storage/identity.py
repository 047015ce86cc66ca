"""Which config keys decide a run's result, and which code ran it."""

import json
import platform
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

LIBRARIES = ("distq", "torch", "pytorch-lightning", "numpy", "gymnasium", "ale-py")


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested config as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def identity(config: dict[str, Any]) -> dict[str, Any]:
    """The keys that decide the weights and the learning curve at any given step."""

    def free(key: str) -> bool:
        elsewhere = key.startswith(("hardware.", "logger.", "checkpoint.", "trainer.")) and key != "hardware.precision"
        return elsewhere or key in ("name", "steps", "policy.path")

    return {key: value for key, value in flatten(config).items() if not free(key)}


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Why `new` cannot continue `old`, key by key."""
    before, after = identity(old), identity(new)
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    groups = [key.removesuffix(".name") for key in changed if key.endswith(".name")]
    # Another option of a group differs in most of its keys, and the option's name says it all.
    shown = [key for key in changed if key.endswith(".name") or key.split(".")[0] not in groups]
    return [f"{key.removesuffix('.name')} ({before.get(key)} there, {after.get(key)} now)" for key in shown]


def fingerprint(keys: dict[str, Any]) -> str:
    return sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()[:10]


@cache
def versions() -> dict[str, str]:
    """Library versions, and under `code` a hash of distq's source."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    libraries = {name: version(name) for name in LIBRARIES}
    return {"code": sha256(source).hexdigest()[:12], "python": platform.python_version(), **libraries}
