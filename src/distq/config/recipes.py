"""Applying a recipe's settings for the kind of observation that the environment has."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, get_args

from hydra.core.utils import env_override
from omegaconf import DictConfig, OmegaConf, open_dict

from distq.config.layers import Layer, file_sources
from distq.config.origin import BASE
from distq.config.resolvers import head_class
from distq.envs.spaces import Kind
from distq.errors import BadInput
from distq.storage.identity import flatten

KINDS = get_args(Kind)
TABLES = tuple(f"recipe.{kind}." for kind in KINDS)


def apply_recipe(config: DictConfig, layers: list[Layer], typed: Iterable[str]) -> None:
    """The kind's table replaces the values of `conf/config.yaml`. Every other file, and the command line, wins."""
    if not isinstance(config.get("recipe"), DictConfig):
        return
    with open_dict(config):
        tables: Any = {kind: OmegaConf.to_container(config.recipe.pop(kind)) for kind in KINDS if kind in config.recipe}
    kind, may_be_copied = _look_at_environment(config)
    kind = config.recipe.get("kind") or kind
    if kind not in (*KINDS, None):
        raise BadInput(f"recipe.kind={kind}: choose from {', '.join(KINDS)}")

    # A recipe's file has a table for each kind, and may set keys for all kinds too, as any file does.
    files = {index: layer for index, layer in enumerate(layers) if layer.group == "recipe"}
    for index, layer in files.items():
        layers[index] = layer._replace(values={k: v for k, v in layer.values.items() if not k.startswith(TABLES)})
    sources = file_sources(layers)
    taken = {*typed, *(key for key, source in sources.items() if source not in (BASE, "recipe"))}
    if "agent.target_every" in taken:  # which asks for copies
        taken |= {"agent.target_tau", "agent.act_averaged"}
    if not may_be_copied:  # a user's simulator may be costly, or there may be only one
        taken.add("env.num_envs")
    if not head_class(OmegaConf.select(config, "head._target_")).allows_zero_output:
        taken.add("network.zero_output")
    values = {key: value for key, value in flatten(tables.get(kind) or {}).items() if not _is_taken(key, taken)}
    for key, value in (values | {"recipe.kind": kind}).items():
        if not key.startswith(("tuned.", "recipe.")) and key not in sources:
            raise BadInput(f"recipe.{kind}.{key}: unknown key")
        OmegaConf.update(config, key, value, merge=False, force_add=True)
    for index, layer in files.items():
        layers[index].values.update({key: values[key] for key in values if f"recipe.{kind}.{key}" in layer.values})


def _is_taken(key: str, taken: set[str]) -> bool:
    """By itself, with its section, or in part. A later value for all heads beats the recipe's for one."""
    for_all_heads = f"tuned.{key.rpartition('.')[2]}" if key.startswith("tuned.") else key
    overlaps = any(f"{key}.".startswith(f"{other}.") or other.startswith(f"{key}.") for other in taken)
    return overlaps or for_all_heads in taken


def _look_at_environment(config: DictConfig) -> tuple[str | None, bool]:
    """Its kind, and whether it is safe to open several copies. If it cannot be made, checking the config says why."""
    from distq.envs.base import Environment  # it imports PyTorch, for which `--help` should not wait

    with suppress(Exception), env_override(dict(config.hydra.job.env_set)), warnings.catch_warnings(action="ignore"):
        keys: Any = OmegaConf.to_container(config.env, resolve=True)
        environment = Environment.build(keys | {"num_envs": 1})
        return environment.declared_spaces().kind, environment.is_independent
    return None, False
