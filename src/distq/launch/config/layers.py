"""Merging a config's layers: `conf/config.yaml`, the recipe's table, and the chosen files. A later one wins.

A layer is a nested dict whose interpolations are not resolved yet. The resolvers that they use are here too.
"""

import warnings
from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from secrets import token_hex
from typing import Any

from omegaconf import MISSING, DictConfig, OmegaConf

from distq.errors import ConfigError
from distq.storage.files import folder_name
from distq.storage.provenance import watching_outputs

Layer = dict[str, Any]

KINDS = ("vector", "grid", "image", "continuous")
# The entries of `tuned` that may differ by head, and the key that each one gives its value to.
TUNED = {
    "lr": "agent.lr",
    "num_atoms": "head.num_atoms",
    "kappa": "head.kappa",
    "v_min": "support.v_min",
    "v_max": "support.v_max",
    "beta": "replay.beta",
    "beta_steps": "replay.beta_steps",
    "capacity": "replay.capacity",
}


def merge(*layers: Layer) -> Layer:
    """Return a new config, in which later layers win. A `tuned` value for all heads replaces earlier ones for one."""
    config: Layer = {}
    for layer in layers:
        if not isinstance(tuned := layer.get("tuned", {}), dict):
            raise ConfigError(f"expected keys, as in tuned: {{lr: 1e-3}}, and not {tuned!r}", "tuned")
        for_all_heads = TUNED.keys() & tuned
        for scope, entries in config.get("tuned", {}).items():
            if isinstance(entries, dict):
                config["tuned"][scope] = {name: entries[name] for name in entries if name not in for_all_heads}
        update(config, layer)
    return config


def update(section: Layer, changes: Layer) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(section.get(key), dict):
            update(section[key], value)
        elif value != MISSING or key not in section:
            section[key] = deepcopy(value)


def locate(config: Layer, key: str) -> tuple[Any, Any]:
    """Return the dict or list that holds a dotted key, and the key's name or index there. Missing sections are made."""
    parent: Any = config
    *sections, name = key.split(".")
    try:
        for section in sections:
            if isinstance(parent, dict) and not isinstance(parent.get(section), dict | list):
                parent[section] = {}
            parent = parent[section if isinstance(parent, dict) else int(section)]
        return parent, name if isinstance(parent, dict) else range(len(parent))[int(name)]
    except (ValueError, IndexError, TypeError):
        raise ConfigError("the list has no such item", key) from None


def assign(config: Layer, key: str, value: Any) -> None:
    """Set a dotted key. A dict is merged into the section that is there."""
    parent, name = locate(config, key)
    if isinstance(parent, list):
        parent[name] = deepcopy(value)
    else:
        update(parent, {name: value})


def without(config: Layer, keys: Collection[str], prefix: str = "") -> Layer:
    """Return a copy of the config without these dotted keys."""
    return {
        name: without(value, keys, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in config.items()
        if f"{prefix}{name}" not in keys
    }


def recipe_table(config: Layer, kind: str | None, may_be_copied: bool, given: Collection[str]) -> Layer:
    """Return the recipe's values for this kind of observation, without those that do not suit this run.

    `given` are the keys that files and the command line set.
    """
    kind = config["recipe"].get("kind") or kind
    if kind not in (*KINDS, None):
        raise ConfigError(f"choose from {', '.join(KINDS)}, not {kind}", "recipe.kind")
    table = merge(config["recipe"].get(kind) or {}, {"recipe": {"kind": kind}})
    unsuited = {
        "agent.target_tau": "agent.target_every" in given,  # a period asks for hard target updates
        "agent.act_averaged": "agent.target_every" in given,
        "actor.twins": "actor.critics" in given,  # those are then meant to guide the actor
        "env.num_envs": not may_be_copied,  # a user's simulator may be costly, or there may be only one
        "network.zero_output": not _head_class(config.get("head")).allows_zero_output,
    }
    return without(table, [key for key in unsuited if unsuited[key]])


def register_resolvers() -> None:
    resolvers: dict[str, Any] = {
        "tuned": _tuned,
        "enough_atoms": _enough_atoms,
        "negative": lambda value: -value if isinstance(value, int | float) else value,
        "widest": lambda *bounds: max((abs(bound) for bound in bounds if bound is not None), default=MISSING),
    }
    for name, resolver in resolvers.items():
        OmegaConf.register_new_resolver(name, resolver, replace=True)
    OmegaConf.register_new_resolver("folder", _folder, replace=True, use_cache=True)  # one fresh name for a launch


def _folder(name: Any) -> str:
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{token_hex(2)}" if name is None else folder_name(str(name))


def _tuned(key: str, default: Any = None, *, _root_: DictConfig) -> Any:
    """Look up a tuned value: first for this head, then for those in its `tuned_as`, then for all heads."""
    value = OmegaConf.select(_root_, f"tuned.{key}", default=default)
    head = _root_.get("head")
    if isinstance(head, DictConfig):
        for name in reversed([head.get("name"), *_head_class(head).tuned_as]):
            value = OmegaConf.select(_root_, f"tuned[{name}].{key}", default=value)
    return value


def _enough_atoms(usual: int, *, _root_: DictConfig) -> int:
    """Return the `usual` atom count, or more if the head needs more to resolve a tail of half the policy's alpha."""
    alpha = _root_.policy.alpha
    is_fraction = isinstance(alpha, int | float) and 0 < alpha <= 1  # if not, checking the settings says so
    return max(usual, _head_class(_root_.get("head")).atoms_for_tail(alpha / 2)) if is_fraction else usual


def _head_class(head: Any) -> Any:
    """Return the class that the section names, or else `Head`. Checking the settings reports the error."""
    from distq.heads.base import Head  # it imports PyTorch, for which `--help` should not wait

    with suppress(ConfigError, AttributeError):
        return Head.locate(head)
    return Head


def inspect_env(env: Layer) -> tuple[str | None, bool]:
    """Return the environment's kind and whether several copies are safe, or (None, False) if it does not open."""
    from distq.envs.base import Environment

    with suppress(Exception), warnings.catch_warnings(action="ignore"), watching_outputs({"env": env}):
        environment = Environment.build(env | {"num_envs": 1})
        return environment.spaces().kind, environment.is_independent
    return None, False
