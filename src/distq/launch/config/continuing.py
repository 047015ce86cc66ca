"""A folder remembers the commands that made its job. Such a command continues it with its stored settings.

That also holds with more steps or another seed. Any other job gets today's defaults.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from distq.errors import ConfigError, InvalidCombination
from distq.launch.config import layers, options
from distq.launch.config.compose import Request
from distq.redaction import without_secrets
from distq.settings import Settings
from distq.storage.folder import RunFolder
from distq.storage.identity import differences, flatten, identity
from distq.storage.job import Commands
from distq.storage.migrations import commandless
from distq.storage.provenance import refuse_modules_in

LAUNCH_SECTIONS = ("name", "seed", "steps", "hardware", "logger", "checkpoint", "trainer")  # these may change


@dataclass(frozen=True)
class StoredJob:
    path: Path
    config: dict[str, Any]
    remembered: Commands | None

    @cached_property
    def setting(self) -> dict[str, Any]:
        return _setting(self.config)

    @cached_property
    def swept(self) -> list[str]:
        return RunFolder(self.path).result_or_empty().get("swept", [])

    @property
    def default_steps(self) -> int | None:
        return self.remembered.default_steps if self.remembered else self.config["steps"]


class Continued(NamedTuple):
    config: dict[str, Any]
    kept: list[str] | None  # each stored value that replaces one of today's, in words. None for a job with today's.


def stored_jobs(paths: Iterable[Path]) -> list[StoredJob]:
    """Return those of `paths` that hold a run. A damaged config is skipped, and its folder raises later."""
    jobs = []
    for path in paths:
        with suppress(ConfigError):
            if (config := RunFolder(path).config()) and "exact" not in config:
                jobs.append(StoredJob(path, config, Commands.read(path)))
    return jobs


def continue_from(request: Request, stored: Sequence[StoredJob]) -> Continued:
    """Return the config that the request runs with, beside these jobs."""
    if not stored:
        return Continued(request.config, None)
    try:
        today = Settings.parse(request.config).dump()
    except InvalidCombination:  # under today's defaults. It may be possible under the stored ones.
        today = request.config
    if (job := _job_made_by(request, stored) or _commandless_match(request, today, stored)) is None:
        return Continued(request.config, None)
    refuse_modules_in(job.path, job.config)
    config = _with_stored_settings(request, job)
    before, after = (_setting(version) | {"steps": version["steps"]} for version in (config, today))
    changed = [key for key in before | after if before.get(key) != after.get(key) and not key.endswith("._target_")]
    kept = [
        f"{key.removesuffix('.name')}={_format_value(before, key)} (now {_format_value(after, key)})" for key in changed
    ]
    return Continued(config, kept)


def kept_note(jobs: Iterable[Continued]) -> str | None:
    if kept := sorted({change for job in jobs for change in job.kept or ()}):
        return without_secrets(f"Keeping the stored settings where today's defaults differ: {', '.join(kept)}")
    return None


def new_jobs_note(jobs: Iterable[tuple[Request, dict[str, Any]]], stored: Sequence[StoredJob]) -> str | None:
    """Name the defaults in which these new jobs differ from all stored ones."""
    stored_values: dict[str, dict[str, None]] = {}
    for job in stored:
        for key in job.setting:
            stored_values.setdefault(key, {})[_format_value(job.setting, key)] = None
    changes = set()
    for request, config in jobs:
        setting, user_keys = _setting(config), {*request.users_keys, *request.choices}
        for key in setting.keys() & stored_values.keys():
            if _format_value(setting, key) not in stored_values[key] and not options.is_within(key, user_keys):
                changes.add(f"{key}={_format_value(setting, key)} (there {' or '.join(stored_values[key])})")
    if changes:
        listed = without_secrets(", ".join(sorted(changes)))
        return f"New jobs get today's defaults, which differ from the stored jobs': {listed}"
    return None


def remember(path: Path, requests: Sequence[Request], config: dict[str, Any]) -> None:
    """Record that these requests lead to the job in `path`. Call it before `config` is written there."""
    commands, default_steps = Commands([], None)
    for job in stored_jobs([path]):
        if job.remembered is None and RunFolder(path).has_training():
            return  # its first command is unknown, and must go on matching
        if job.remembered and not differences(job.config, config):
            commands, default_steps = job.remembered
    for request in requests:
        if (command := _command(request)) not in commands:
            commands.append(command)
        if "steps" not in request.users_keys:
            default_steps = config["steps"]
    Commands(commands, default_steps).write(path)


def _command(request: Request) -> dict[str, Any]:
    """Return the options and the values that the user sets, without those that may change from launch to launch."""
    choices = {group: option for group, option in request.choices.items() if identity({group: {"name": option}})}
    return without_secrets(_setting({**choices, **request.values}))


def _setting(config: dict[str, Any]) -> dict[str, Any]:
    """Return the identity's keys, without the seed, the hash of a policy's file and Hydra's keys."""
    return {
        key: value
        for key, value in identity(config).items()
        if key not in ("seed", "policy.sha256", "data.sha256") and not key.startswith(("hydra.", "hydra/"))
    }


def _job_made_by(request: Request, stored: Sequence[StoredJob]) -> StoredJob | None:
    command = _command(request)

    def is_same(other: dict[str, Any]) -> bool:
        differing = (key for key in command | other if command.get(key, ...) != other.get(key, ...))
        return all(options.is_within(key, request.ignored) for key in differing)

    jobs = [job for job in stored if job.remembered and any(map(is_same, job.remembered.commands))]
    return _closest(request, jobs)


def _commandless_match(request: Request, today: dict[str, Any], stored: Sequence[StoredJob]) -> StoredJob | None:
    """Return the job of format 1 or 2 that matches the keys that the user set, and those that its sweep varied."""
    setting, keys = _setting(today), {*request.users_keys, *request.choices} - _references(request).keys()
    jobs = [
        job for job in stored if not job.remembered and commandless.matches(job.setting, setting, {*keys, *job.swept})
    ]
    jobs = [job for job in jobs if job.config["seed"] == today["seed"]] or jobs
    jobs = [job for job in jobs if job.setting == setting] or jobs
    for key in dict.fromkeys(key for job in jobs for key in job.setting):
        if len(values := sorted({_format_value(job.setting, key) for job in jobs})) > 1:
            raise ConfigError(f"the sweep has jobs with {' and '.join(values)}. Type the value that you mean.", key)
    return _closest(request, jobs)


def _closest(request: Request, jobs: list[StoredJob]) -> StoredJob | None:
    """Pick the job whose `steps` the request inherits: one with its seed if there is any, and then the longest."""
    seed = request.config["seed"]
    return max(jobs, key=lambda job: (job.config["seed"] == seed, job.default_steps or 0), default=None)


def _with_stored_settings(request: Request, job: StoredJob) -> dict[str, Any]:
    today, users_keys = flatten(request.config), request.users_keys
    config = deepcopy(job.config | {name: request.config[name] for name in LAUNCH_SECTIONS})
    config["hardware"]["precision"] = job.config["hardware"]["precision"]
    # The stored outputs stay unless the user lists others, since a later check may not see them written again.
    launch_keys = {key for key in today if not identity({key: None})} - ({"env.outputs"} - users_keys)
    interpolated = {key for key in users_keys if "${" in str(request.values.get(key))}  # such as ${oc.env:DATA}
    for key in (launch_keys | interpolated) & flatten(config).keys():
        layers.assign(config, key, today[key])
    if "steps" not in users_keys:
        config["steps"] = job.default_steps or config["steps"]
    references = _references(request)
    for key in users_keys & references.keys():
        tree = OmegaConf.create(config)
        OmegaConf.update(tree, key, references[key])
        value = OmegaConf.select(tree, key, default=today[key], throw_on_resolution_failure=False)
        layers.assign(config, key, today[key] if value is None or OmegaConf.is_config(value) else value)
    return config


def _references(request: Request) -> dict[str, str]:
    """Return the user's values that refer to another key, such as ${steps}. They follow that key's stored value."""
    return {key: text for key, text in request.values.items() if re.fullmatch(r"\$\{[\w.]+\}", str(text))}


def _format_value(values: dict[str, Any], key: str) -> str:
    return json.dumps(values[key], separators=(",", ":"), ensure_ascii=False).strip('"') if key in values else "unset"
