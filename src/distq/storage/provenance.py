"""Which version of a user's code and data trained a run. `identity.versions` covers distq and its libraries."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from distq.errors import ConfigError
from distq.storage.hashing import (
    KNOWN_PACKAGES,
    as_file,
    describe_callback,
    file_stamps,
    hash_file,
    hash_folder,
    hash_imports,
    module_files,
)
from distq.storage.identity import versions

# Under `env` and `agent`, the hash of each local module and data file, and the version of each installed package.
Provenance = dict[str, dict[str, str]]
# For `precision`, `callbacks` and `release`, the value in each launch that trained a run, without repeats.
Conditions = dict[str, list[str]]

NO_USER_CODE: Provenance = {"env": {}, "agent": {}}  # also that of a run that recorded none
# These keys name neither code nor data, or what they name has a hash of its own.
NOT_HASHED = re.compile(
    r"(hardware|logger|code|env\.outputs|data\.observation)\..*|(\w+\.)?name|init|(policy|data)\.path|env\.(game|protocol)"
)
ENV_KEY = re.compile(r"(eval\.)?env\.(kwargs\.)?")
DOTTED_NAME = re.compile(r"[^\W\d]\w*([.:]\w+)+")

_written: set[tuple[str, Path]] = set()  # each key and path that an environment wrote to while it was watched


def provenance(config: dict[str, Any], at_launch: Provenance | None = None) -> Provenance:
    """Hash the user's modules, and the files and folders that the config names, except the environment's outputs.

    Folders keep the hashes that they had `at_launch`, since reading them takes long.
    """
    hashes = hash_modules(config)
    _, agent = _strings_by_part(config)
    output_keys = tuple(f"{name}." for name in config["env"].get("outputs", ()))
    for key, text in _env_strings(config).items():
        if f"{ENV_KEY.sub('', key, 1)}.".startswith(output_keys):
            continue
        if file := as_file(text):
            hashes["env"][key] = hash_file(file)
        elif digest := at_launch["env"].get(f"{key}/") if at_launch else hash_folder(text):
            hashes["env"][f"{key}/"] = digest
    for key, text in agent.items():
        if not key.startswith("callbacks.") and (file := as_file(text)):  # a callback's paths are where it writes
            hashes["agent"][key] = hash_file(file)
    return hashes


def hash_modules(config: dict[str, Any]) -> Provenance:
    """Hash the user's modules. A loaded module keeps its first hash, since that is the code that runs."""
    env, agent = _strings_by_part(config)
    registered = [name for key in ("env.id", "eval.env.id") if key in env for name in _registration(env[key])[0]]
    return {
        "env": hash_imports([*registered, *_dotted_names(env), *_loaded_in_check(config)]),
        "agent": hash_imports(_dotted_names(agent)),
    }


@contextmanager
def watching_outputs(config: dict[str, Any]) -> Iterator[None]:
    """Note which of the paths that the environment's keys name are created or changed meanwhile."""
    strings = _env_strings(config)
    before = {key: file_stamps(text) for key, text in strings.items()}
    yield
    _written.update((key, Path(text).absolute()) for key, text in strings.items() if file_stamps(text) != before[key])


def outputs(config: dict[str, Any]) -> tuple[str, ...]:
    """Return `env.outputs`, and the other keys whose paths the environment was seen to write to."""
    strings = _env_strings(config)
    written = [ENV_KEY.sub("", key, 1) for key, text in strings.items() if (key, Path(text).absolute()) in _written]
    return tuple(dict.fromkeys([*config["env"].get("outputs", ()), *written]))


def named_in(config: dict[str, Any]) -> dict[str, list[str]]:
    """Return the user's classes and environment module that a config names. Nothing is imported."""
    env, agent = _strings_by_part(config)
    names = {
        "env": [env.get("env.id", "").rpartition(":")[0], env.get("env._target_", "")],
        "agent": _dotted_names(agent),
    }
    return {
        part: [name for name in names[part] if name and name.partition(".")[0] not in KNOWN_PACKAGES] for part in names
    }


def with_current_version(
    earlier: list[Provenance], config: dict[str, Any], same_launch: bool = False
) -> list[Provenance]:
    """Return the `earlier` versions, followed by the current one if it differs from the last."""
    now = provenance(config, earlier[-1] if same_launch else None)
    return earlier if earlier[-1:] == [now] else [*earlier, now]


def with_launch(earlier: Conditions, bf16: bool, callbacks: Sequence[object]) -> Conditions:
    """Add the conditions of a launch. Its `callbacks` are those from Python, which the config does not have."""
    now = {
        "precision": "bf16" if bf16 else "float32",
        "callbacks": "+".join(map(describe_callback, callbacks)) or "none",
        "release": versions()["distq"],
    }
    return {name: list(dict.fromkeys([*earlier.get(name, ()), value])) for name, value in now.items()}


def stored_versions(stored: dict[str, Any]) -> list[Provenance]:
    """Return the versions in a result or in a checkpoint's history."""
    return stored.get("user_code") or [NO_USER_CODE]


def differing(hashes: list[Provenance], parts: Iterable[str] = ("env", "agent")) -> list[str]:
    """Return the modules, packages and files in which these versions are not all the same."""
    entries = {(part, name) for version in hashes for part in parts for name in version[part]}
    return sorted({name for part, name in entries if len({version[part].get(name) for version in hashes}) > 1})


def refuse_modules_in(folder: Path, saved: Any) -> None:
    """Raise if any string in saved data names a module inside `folder`, since importing that would run it.

    A module that the caller has already imported is one that they trust.
    """
    for key, text in _strings(saved):
        for name, file in module_files(text.partition(":")[0]):
            places = (file.absolute(), file.parent.resolve(), file.resolve())
            if name not in sys.modules and any(place.is_relative_to(folder.resolve()) for place in places):
                raise ConfigError(
                    f"{text} would run {file}, which came with the run. If you trust it, move it out of {folder}",
                    key.removeprefix("config."),
                )


def _strings(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, str | Path):
            yield f"{prefix}{key}", str(value)
        elif isinstance(value, list | tuple | dict):
            yield from _strings(value if isinstance(value, dict) else dict(enumerate(value)), f"{prefix}{key}.")


def _strings_by_part(config: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the environment's strings by key, and the agent's."""
    strings = {key: text for key, text in _strings(config) if not NOT_HASHED.fullmatch(key)}
    env = {key: text for key, text in strings.items() if ENV_KEY.match(key)}
    return env, {key: text for key, text in strings.items() if key not in env}


def _env_strings(config: dict[str, Any]) -> dict[str, str]:
    """Return the environment's strings by key. The config's replace those that it was registered with."""
    env, _ = _strings_by_part(config)
    return _registration(env["env.id"])[1] | env if "env.id" in env else env


def _registration(env_id: str) -> tuple[list[str], dict[str, str]]:
    """Return the dotted names of the code behind an id, and the strings among its registered arguments."""
    from distq.envs.registered import load_entry  # it imports PyTorch, for which `--help` should not wait

    try:
        spec, creator = load_entry(env_id)
    except Exception:  # a user's module may raise anything. Making the environment explains the same error.
        return [], {}
    creator = getattr(creator, "func", creator)
    entry = spec.entry_point if isinstance(spec.entry_point, str) else f"{creator.__module__}.{creator.__name__}"
    names = [env_id.rpartition(":")[0], entry, *(wrapper.entry_point for wrapper in spec.additional_wrappers)]
    return [name.replace(":", ".") for name in names], dict(_strings(spec.kwargs, "env.kwargs."))


def _loaded_in_check(config: dict[str, Any]) -> tuple[str, ...]:
    """Return the user's modules that the environment loaded in its start-up check, whatever named them."""
    from distq.envs.base import Environment

    with suppress(ValueError):  # opening it for training meets the same error
        return Environment.build(config["env"]).behaviour().modules
    return ()


def _dotted_names(strings: dict[str, str]) -> list[str]:
    return [text.replace(":", ".") for text in strings.values() if DOTTED_NAME.fullmatch(text) and not as_file(text)]
