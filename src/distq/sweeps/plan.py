"""From the cells of a grid to distinct jobs, each with its folder."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from distq.config.preflight import Checked, Preflight
from distq.errors import BadInput, Impossible
from distq.reports.naming import describe, telling_keys
from distq.storage.files import folder_name
from distq.storage.folder import RunFolder
from distq.storage.identity import fingerprint, identity
from distq.storage.job import Job


class Request(NamedTuple):
    """One cell of the grid."""

    config: dict[str, Any]
    overrides: dict[str, str]


@dataclass
class Plan:
    jobs: dict[Path, Job] = field(default_factory=dict)
    needs: dict[Path, Checked] = field(default_factory=dict)
    cells: list[Path | None] = field(default_factory=list)  # each request's job; None if it is impossible
    impossible: dict[str, str] = field(default_factory=dict)  # the cell, less its seed, and why


def make_plan(requests: list[Request], folder: Path, preflight: Preflight) -> Plan:
    """Check every request, and merge those that are the same job. A typo raises; an impossible cell does not."""
    plan = Plan()
    keys = dict.fromkeys(key for request in requests for key in request.overrides)
    swept = tuple(key for key in keys if len({request.overrides.get(key) for request in requests}) > 1)
    for key in swept:
        if key.split(".")[0] in ("name", "hardware", "logger") and key != "hardware.precision":
            raise BadInput(f"{key} cannot be swept: a sweep's jobs all share it")
    cells: list[tuple[str, int] | None] = []
    distinct: dict[tuple[str, int], tuple[Checked, dict[str, Any]]] = {}
    for request in requests:
        try:
            checked = preflight.check(request.config)
        except Impossible as error:
            cell = " ".join(f"{key}={request.overrides.get(key)}" for key in swept if key != "seed")
            plan.impossible[cell] = str(error)
            cells.append(None)
        else:
            config = checked.settings.dump()
            cells.append(same := (fingerprint(identity(config)), checked.settings.steps))
            distinct.setdefault(same, (checked, config))

    longest: dict[str, int] = defaultdict(int)
    for name, steps in distinct:
        longest[name] = max(longest[name], steps)
    telling = telling_keys([config for _, config in distinct.values()], swept)
    paths = {}
    for (name, steps), (checked, config) in distinct.items():
        path = paths[name, steps] = _folder(folder, checked, name, steps == longest[name])
        setting = describe(config, telling)
        plan.jobs[path] = Job(config, path, f"{setting} seed={config['seed']}", _group(folder, setting), swept)
        plan.needs[path] = checked
    plan.cells = [paths[cell] if cell else None for cell in cells]
    return plan


def _folder(sweep: Path, checked: Checked, name: str, longest: bool) -> Path:
    """The name leaves `steps` out, so that more steps continue a job. A shorter twin gets its own folder."""
    settings = checked.settings
    path = sweep / folder_name(f"{settings.env.name}-{settings.head.name}-seed{settings.seed}-{name}")
    if longest and RunFolder(path).steps_done() < settings.steps + settings.env.num_envs:
        return path
    return path.with_name(f"{path.name}-{settings.steps}")


def _group(sweep: Path, setting: str) -> str:
    group = f"{sweep.name}: {setting}"
    return group if len(group) <= 128 else f"{group[:117]} {fingerprint({'group': group})}"  # wandb's limit
