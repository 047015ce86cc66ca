"""Reading a config that Hydra has composed."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf

from distq.config.origin import Origin
from distq.config.overrides import parsed
from distq.errors import BadInput
from distq.storage.identity import flatten

HEAD_KEYS = ("head.num_atoms", "head.kappa", "support", "projection")


class Request(NamedTuple):
    """What a lone run, or one cell of a sweep, asks for."""

    config: dict[str, Any]
    overrides: list[str]
    origin: Origin
    variables: Mapping[str, str] = {}  # those of hydra.job.env_set that the sweep's other jobs do not share
    chdir: bool = False


def plain(config: DictConfig, overrides: Iterable[str]) -> dict[str, Any]:
    """The resolved config as a dict, without Hydra's own part and the environment's table of presets."""
    for key in typed(overrides):
        if key.split(".")[0] == "tuned":
            raise BadInput(f"{key}: `tuned` is for environment files. Override the key itself, as in agent.lr=0.001")
    # Section by section, since a copy without those two would take longer than resolving does.
    sections = {str(key): config._get_node(key) for key in config if key not in ("hydra", "tuned")}
    resolved = {
        key: OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else _value(config, key)
        for key, node in sections.items()
    }
    _refuse_lost_header(resolved)
    for key, value in reversed(flatten(resolved).items()):
        if value == "???":
            raise BadInput(f"{key}: needs a value, as in {key}=…")
        if key.rpartition(".")[2] == "name" and key.count(".") < 2 and isinstance(value, float | bool):
            raise BadInput(f"{key}: YAML reads it as {value}, which is not text. Put it in quotes.")
    return resolved


def typed(overrides: Iterable[str]) -> dict[str, str]:
    """Each override's key, and its value as text."""
    return {parsed(override).key_or_group: override.partition("=")[2] for override in overrides}


def ignored(overrides: Iterable[str], config: dict[str, Any]) -> list[str]:
    """The overridden keys that the head of this checked `config` has no use for."""
    kept = flatten(config).keys() | config.keys()
    return [key for key in typed(overrides) if key.startswith(HEAD_KEYS) and key not in kept]


def _refuse_lost_header(config: dict[str, Any]) -> None:
    """Without its header, Hydra puts a file's sections under the file's group."""
    env = config.get("env")
    if (
        isinstance(env, dict)
        and str(env.get("_target_", "distq.")).startswith("distq.")  # a user's class may have fields of these names
        and any(isinstance(env.get(key), dict) for key in ("env", "tuned", "agent"))
    ):
        raise BadInput("env: its file needs the first line `# @package _global_`")


def _value(config: DictConfig, key: str) -> Any:
    return "???" if OmegaConf.is_missing(config, key) else config[key]
