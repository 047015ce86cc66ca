"""What decides a run's result: the keys that a resume must keep, and the identity of its setting."""

import json
import platform
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

from distq.redaction import without_secrets

LIBRARIES = ("distq", "torch", "pytorch-lightning", "numpy", "gymnasium", "ale-py")
UNRECORDED = "unrecorded"


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a nested config as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def identity(config: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that decide the weights and the learning curve at any given step."""

    def may_change(key: str) -> bool:
        is_launch_key = (
            key.startswith(("hardware.", "logger.", "checkpoint.", "trainer.")) and key != "hardware.precision"
        )
        return is_launch_key or key in ("name", "steps", "policy.path", "data.path", "env.outputs", "env.workers")

    return {key: value for key, value in flatten(config).items() if not may_change(key)}


def setting(config: dict[str, Any]) -> dict[str, Any]:
    """Return the keys that all seeds of a setting share, as a user types them: `head`, not `head.name`."""
    keys = {
        key.removesuffix(".name") if key.count(".") == 1 else key: value
        for key, value in identity(config).items()
        if key != "seed"
    }
    keys |= {f"{name}.path": config[name]["path"] for name in ("policy", "data") if "path" in config.get(name, ())}
    shown = without_secrets(keys) | {"steps": config["steps"]}  # labels end up in figures, which are shared
    return {key: str(value) if isinstance(value, list) else value for key, value in shown.items()}


def as_run(config: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    """Return the config with what else decided the result: the precision, the starting weights and the user's code.

    Runs are seeds of one setting if `setting` is equal for this. The report and wandb's groups both go by that.
    """
    conditions, code = result.get("conditions", {}), {}
    for part in ("env", "agent"):
        if any(hashes := [version[part] for version in result.get("user_code") or ()]):
            code[part] = _join_changes(fingerprint(files)[:6] if files else UNRECORDED for files in hashes)
    additions: dict[str, Any] = {"code": code}
    if precisions := conditions.get("precision"):
        additions["hardware"] = config["hardware"] | {"precision": _join_changes(precisions)}
    if set(conditions.get("callbacks", ())) - {"none"}:
        additions["python_callbacks"] = _join_changes(conditions["callbacks"])
    if config["env"].get("name") == "none":  # an estimate is of one log's discounted return, so those are its task
        additions["env"] = config["env"] | {"log": config["data"]["sha256"][:6], "gamma": config["agent"]["gamma"]}
    if source := result.get("init"):
        additions["init_weights"] = source["sha256"][:6]
    return config | additions


def _join_changes(values: Iterable[str]) -> str:
    """Join successive values with arrows, so that a run continued across a change is pooled with neither side."""
    return "→".join(value for value, _ in groupby(values))


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Return each key for which `new` cannot continue `old`, with both values."""
    before, after = identity(old), identity(new)
    changed = [key for key in before | after if not _is_same(before.get(key, ...), after.get(key, ...))]
    groups = [key.removesuffix(".name") for key in changed if key.endswith(".name")]
    # Another option of a group differs in most of its keys, and the option's name says it all.
    shown = [key for key in changed if key.endswith(".name") or key.split(".")[0] not in groups]
    return [
        f"{key.removesuffix('.name')} ({before.get(key, 'unset')} there, {after.get(key, 'unset')} now)"
        for key in shown
    ]


def _is_same(first: Any, second: Any) -> bool:
    return first == second or repr(first) == repr(second)  # NaN is not equal to itself


def fingerprint(keys: dict[str, Any]) -> str:
    return sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()[:10]


@cache
def versions() -> dict[str, str]:
    """Return library versions, and under `code` a hash of distq's source."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    libraries = {name: version(name) for name in LIBRARIES}
    return {"code": sha256(source).hexdigest()[:12], "python": platform.python_version(), **libraries}
