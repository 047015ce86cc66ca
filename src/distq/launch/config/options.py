"""Which keys each chosen option takes, and the errors for keys that none takes.

An option ignores a key that its class lacks, if `conf/config.yaml` offers that key to all options or another option of
the sweep takes it. Any other unknown key is a typo.
"""

import re
from collections.abc import Collection
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import MISSING

from distq.component import Section, argument_names, find_class
from distq.errors import ConfigError, nearest
from distq.launch.config import files, hints
from distq.launch.config.layers import TUNED, Layer
from distq.launch.config.overrides import values_set_by
from distq.storage.identity import flatten

HEAD_SECTIONS = ("support", "projection")  # they stand beside `head`, and are fields of the heads that use them


def keys_taken(config: Layer, prefix: str = "") -> set[str]:
    """Return the dotted keys that the classes named in `config` have as fields or as arguments."""
    keys = {f"{prefix}{name}" for name in _parameters(config.get("_target_"))}
    if prefix == "network.":
        keys |= {f"network.encoder_kwargs.{name}" for name in _parameters(config.get("encoder"))}
    if prefix == "head.":
        keys |= {section for section in HEAD_SECTIONS if f"head.{section}" in keys}
    for name, section in config.items():
        if isinstance(section, dict):
            keys |= keys_taken(section, f"{prefix}{name}.")
    return keys


def is_within(key: str, sections: Collection[str]) -> bool:
    """Return True if this key, or a parent of it, is one of `sections`."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def check_overrides(
    changes: list[Override], in_files: Layer, offered: Collection[str], ignored: Collection[str]
) -> None:
    """Raise for an override that nothing would read. The settings check any other key that was added with a plus."""
    file_keys = flatten(in_files)
    unused_sections = [section for section in HEAD_SECTIONS if section in ignored]
    for change in changes:
        is_added = change.is_add() or change.is_force_add()
        for key in values_set_by(change) or [change.key_or_group]:
            if is_within(key, ["tuned"]):
                raise ConfigError("`tuned` is for files. Override the key itself, as in agent.lr=0.001", key)
            if key in offered or key in file_keys:
                continue
            is_known = is_within(key, file_keys) or any(is_within(file_key, [key]) for file_key in file_keys)
            if not is_known and (not is_added or is_within(key, unused_sections)):
                raise hints.unknown_key(key)


def check_header(config: Layer, offered: Collection[str]) -> None:
    """Raise if an environment's file lacks its header. Hydra then puts the file's sections under `env`."""
    for name in ("env", "tuned", "agent"):
        if isinstance(env := config.get("env"), dict) and name in env and f"env.{name}" not in offered:
            raise ConfigError("its file needs the first line `# @package _global_`", "env")


def check_tuned(entries: Collection[str], config: Layer) -> None:
    """Raise for a user's entry of `tuned` that nothing would ever read."""
    values = flatten(config)
    paths = [path for folder in files.ConfigFolders.folders for path in folder.glob("head/*.y*ml")]
    heads = {str(head["name"]) for head, _ in map(files.read, paths) if "name" in head}
    formulas = " ".join(value for value in values.values() if isinstance(value, str) and "${tuned:" in value)
    scopes = {*heads, values.get("head.name"), values.get("env.name")}
    for entry in entries:
        scope, _, name = entry.removeprefix("tuned.").rpartition(".")
        if name in TUNED and scope and scope not in scopes:
            raise ConfigError(f"no head has the name {scope}. The heads are {', '.join(sorted(heads))}.", entry)
        if name not in TUNED and not re.search(rf"{'[.]' if scope else ':'}\s*{re.escape(name)}\s*[,}}]", formulas):
            key = next((key for key in values if f".{key}".endswith(f".{name}") and "tuned" not in key), None)
            hint = f" Set {key} itself, for all heads." if key else nearest(name, TUNED)
            raise ConfigError(f"`tuned` holds only {', '.join(TUNED)}.{hint}", entry)


def check_values(config: Layer) -> None:
    """Raise for a missing value, and for a name that YAML did not read as a string."""
    for key, value in reversed(flatten(config).items()):
        if value == MISSING:
            raise ConfigError(f"needs a value, as in {key}=…", key)
        if key.rpartition(".")[2] == "name" and key.count(".") < 2 and isinstance(value, float | bool):
            raise ConfigError(f"YAML reads it as {value}, which is not text. Put it in quotes.", key)


def _parameters(name: Any) -> set[str]:
    """Return the named class's fields or arguments. If there is none, checking the settings says why."""
    if "." not in str(name) and ":" not in str(name):
        return set()
    try:
        kind = find_class(name, object)
    except ConfigError:
        return set()
    return (kind.model_fields.keys() if issubclass(kind, Section) else argument_names(kind)) - {"name"}
