"""From the cells of a grid to distinct jobs, each with its folder."""

import re
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from distq.config.composed import Request, typed
from distq.config.continuing import Known
from distq.config.origin import Origin
from distq.config.preflight import Checked, Preflight
from distq.config.stored import kept_note, settle_all, stored_jobs
from distq.errors import BadInput, Impossible
from distq.reports.naming import SELF_EXPLAINING, brief, describe, setting, telling_keys
from distq.storage.files import folder_name
from distq.storage.folder import RunFolder
from distq.storage.identity import fingerprint, identity
from distq.storage.job import Job

Key = tuple[str, int]  # a job's fingerprint, and its steps


@dataclass
class Plan:
    jobs: dict[Path, Job] = field(default_factory=dict)
    needs: dict[Path, Checked] = field(default_factory=dict)
    cells: list[Path | None] = field(default_factory=list)  # each request's job; None if it is impossible
    impossible: dict[str, str] = field(default_factory=dict)  # the cell, less its seed, and why
    note: str | None = None  # the stored settings that replace today's defaults


class _Wanted(NamedTuple):
    request: Request
    checked: Checked
    config: dict[str, Any]
    origin: Origin


def make_plan(requests: list[Request], folder: Path, preflight: Preflight) -> Plan:
    """Check every request, and merge those that are the same job. A typo raises; an impossible cell does not."""
    overrides = [typed(request.overrides) for request in requests]
    swept = _swept(overrides)
    stored = stored_jobs(sorted(folder.glob("*/")))
    settled = settle_all(requests, stored.values())
    plan = Plan(note=kept_note(settled))
    unpacked = any(request.variables or request.chdir for request in requests)
    cells: list[Key | None] = []
    wanted: dict[Key, _Wanted] = {}
    for request, values, one in zip(requests, overrides, settled, strict=True):
        config = one.config | {"hardware": one.config["hardware"] | {"pack": 1}} if unpacked else one.config
        try:
            checked = preflight.check(config)
        except Impossible as error:
            plan.impossible[" ".join(f"{key}={values.get(key)}" for key in swept if key != "seed")] = str(error)
            cells.append(None)
        else:
            config = checked.settings.dump()
            cells.append(key := _key(config))
            wanted.setdefault(key, _Wanted(request, checked, config, one.origin))

    telling = telling_keys([one.config for one in wanted.values()], swept)
    paths = _folders(folder, {key: one.config for key, one in wanted.items()}, stored, telling)
    for key, (request, checked, config, origin) in wanted.items():
        path, label = paths[key], describe(config, telling)
        title = f"{label} seed={config['seed']}"
        plan.jobs[path] = Job(config, path, title, swept, origin.record(), {**request.variables}, request.chdir)
        plan.needs[path] = checked
    plan.cells = [paths[cell] if cell else None for cell in cells]
    return plan


def _swept(overrides: list[dict[str, str]]) -> tuple[str, ...]:
    keys = dict.fromkeys(key for cell in overrides for key in cell)
    swept = tuple(key for key in keys if len({cell.get(key) for cell in overrides}) > 1)
    for key in swept:
        if key.split(".")[0] in ("name", "hardware", "logger", "trainer") and key != "hardware.precision":
            raise BadInput(f"{key} cannot be swept: a sweep's jobs all share it")
    return swept


def _key(config: dict[str, Any]) -> Key:
    """A key that is null and one that is absent are the same, as they are to a folder."""
    return fingerprint({key: value for key, value in identity(config).items() if value is not None}), config["steps"]


def _folders(
    sweep: Path, configs: dict[Key, dict[str, Any]], stored: dict[Path, Known], telling: list[str]
) -> dict[Key, Path]:
    """Jobs are found by their stored configs. More steps continue one, and a shorter twin gets its own folder."""
    free = {_key(job.config): path for path, job in stored.items()}
    paths = {key: free.pop(key) for key in configs if key in free}
    taken = set(stored)
    for key in sorted(configs.keys() - paths.keys(), key=lambda key: -key[1]):
        (name, steps), config = key, configs[key]
        twins = {other: RunFolder(path) for other, path in free.items() if other[0] == name}
        if behind := [other for other, twin in twins.items() if not twin.is_past(steps, config["env"]["num_envs"])]:
            paths[key] = free.pop(max(behind, key=lambda other: twins[other].steps_done()))
        else:
            stem = _folder_name(config, telling)
            names = chain([stem, f"{stem}-{name}"], (f"{stem}-{name}-{number}" for number in count(2)))
            paths[key] = next(sweep / one for one in names if sweep / one not in taken)
            taken.add(paths[key])
    return paths


def _folder_name(config: dict[str, Any], telling: list[str]) -> str:
    """Such as `c51-num_atoms_5-seed0`. It has no sign that would need quotes in an override like `init=`."""
    values, words = setting(config), []
    for key in (key for key in telling if key in values):
        value = re.sub(r"[^\w.+-]+", "_", brief(values[key])).strip("_")
        words.append(value if key in SELF_EXPLAINING else f"{key.rpartition('.')[2]}_{value}")
    return folder_name("-".join([*words, f"seed{config['seed']}"]))
