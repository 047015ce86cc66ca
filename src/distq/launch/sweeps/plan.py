"""Turning the cells of a grid into distinct jobs, each with its folder."""

import re
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

from distq.analysis.naming import SELF_EXPLAINING, brief, describe, distinguishing_keys
from distq.errors import ConfigError, InvalidCombination
from distq.launch.config import continuing
from distq.launch.config.compose import Request
from distq.launch.config.preflight import Preflight, PreflightResult
from distq.storage.files import folder_name
from distq.storage.folder import RunFolder
from distq.storage.identity import fingerprint, identity, setting
from distq.storage.job import Job

JobKey = tuple[str, int]  # a job's fingerprint, and its steps


@dataclass
class Plan:
    jobs: dict[Path, Job] = field(default_factory=dict)
    needs: dict[Path, PreflightResult] = field(default_factory=dict)
    cells: list[Path | None] = field(default_factory=list)  # each request's job; None if it is impossible
    impossible: dict[str, str] = field(default_factory=dict)  # each such cell without its seed, and the cause
    requests: dict[Path, list[Request]] = field(default_factory=dict)  # those that lead to each job
    notes: list[str] = field(default_factory=list)


def make_plan(requests: list[Request], folder: Path, preflight: Preflight) -> Plan:
    """Check every request, and merge those that are the same job. A typo raises; an impossible cell does not."""
    swept = _swept_keys([request.typed for request in requests])
    stored = continuing.stored_jobs(sorted(folder.glob("*/")))
    continued = [continuing.continue_from(request, stored) for request in requests]
    unpacked = any(request.variables or request.chdir for request in requests)
    plan = Plan()
    cells: list[JobKey | None] = []
    configs: dict[JobKey, dict[str, Any]] = {}
    needs: dict[JobKey, PreflightResult] = {}
    for request, (config, _) in zip(requests, continued, strict=True):
        try:
            checked = preflight.check(config | {"hardware": config["hardware"] | {"pack": 1}} if unpacked else config)
        except InvalidCombination as error:
            plan.impossible[" ".join(f"{key}={request.typed.get(key)}" for key in swept if key != "seed")] = str(error)
            cells.append(None)
        else:
            config = checked.settings.dump()
            cells.append(key := _job_key(config))
            configs.setdefault(key, config)
            needs.setdefault(key, checked)

    varied = distinguishing_keys(list(map(setting, configs.values())), swept)
    paths = _assign_folders(folder, configs, stored, varied)
    new_jobs = []
    for request, (_, kept), cell in zip(requests, continued, cells, strict=True):
        plan.cells.append(paths[cell] if cell else None)
        if cell is None:
            continue
        path, config = paths[cell], configs[cell]
        if path not in plan.jobs:
            title = f"{describe(setting(config), varied)} seed={config['seed']}"
            plan.jobs[path] = Job(config, path, title, swept, request.variables, request.chdir)
            plan.needs[path] = needs[cell]
            if kept is None and not path.exists():
                new_jobs.append((request, config))
        plan.requests.setdefault(path, []).append(request)
    notes = [continuing.kept_note(continued), continuing.new_jobs_note(new_jobs, stored)]
    plan.notes = [*filter(None, notes), *sorted({note for request in requests for note in request.notes})]
    return plan


def _swept_keys(overrides: list[dict[str, str]]) -> tuple[str, ...]:
    keys = dict.fromkeys(key for cell in overrides for key in cell)
    swept = tuple(key for key in keys if len({cell.get(key) for cell in overrides}) > 1)
    for key in swept:
        if key.split(".")[0] in ("name", "hardware", "logger", "trainer") and key != "hardware.precision":
            raise ConfigError("it cannot be swept, since a sweep's jobs all share it", key)
    return swept


def _job_key(config: dict[str, Any]) -> JobKey:
    """Return a job's fingerprint and steps. A null key counts as absent, as it does for a folder."""
    return fingerprint({key: value for key, value in identity(config).items() if value is not None}), config["steps"]


def _assign_folders(
    sweep: Path, configs: dict[JobKey, dict[str, Any]], stored: list[continuing.StoredJob], varied: list[str]
) -> dict[JobKey, Path]:
    """Return each job's folder, found by its stored config. More steps continue a job, and fewer get a new folder."""
    free = {_job_key(job.config): job.path for job in stored}
    paths = {key: free.pop(key) for key in configs if key in free}
    taken = {job.path for job in stored}
    for key in sorted(configs.keys() - paths.keys(), key=lambda key: -key[1]):
        (name, steps), config = key, configs[key]
        steps_done = {
            other: RunFolder(path).steps_done()
            for other, path in free.items()
            if other[0] == name and not RunFolder(path).is_past(steps, config["env"]["num_envs"])
        }
        if steps_done:
            paths[key] = free.pop(max(steps_done, key=steps_done.__getitem__))
        else:
            stem = _folder_name(config, varied)
            names = chain([stem, f"{stem}-{name}"], (f"{stem}-{name}-{number}" for number in count(2)))
            paths[key] = next(sweep / candidate for candidate in names if sweep / candidate not in taken)
            taken.add(paths[key])
    return paths


def _folder_name(config: dict[str, Any], varied: list[str]) -> str:
    """Return a name such as `c51-num_atoms_5-seed0`, which needs no quotes in an override like `init=`."""
    values, words = setting(config), []
    for key in (key for key in varied if key in values):
        value = re.sub(r"[^\w.+-]+", "_", brief(values[key])).strip("_")
        words.append(value if key in SELF_EXPLAINING else f"{key.rpartition('.')[2]}_{value}")
    return folder_name("-".join([*words, f"seed{config['seed']}"]))
