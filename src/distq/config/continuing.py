"""Continuing a folder after distq's defaults have changed: they yield to its stored settings, and nothing else does."""

import json
import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from distq.config.origin import BASE, USER, Origin
from distq.errors import BadInput
from distq.storage.identity import flatten, identity

ABSENT: Any = object()
FOR_THE_HEAD = re.compile(r"(head|support|projection)\..*|agent\.lr")  # these suit one head on one environment
# Whether a recipe sets the one key depends on the others.
WITHHELD_BY = {"agent.target_tau": {"agent.target_every"}, "env.num_envs": {"env.id", "env.wrappers"}}
NEVER_KEPT = ("seed", "policy.sha256")

Changes = dict[str, Any]  # dotted keys and their new values


@dataclass(frozen=True)
class Known:
    """A job, asked for or stored. A folder with no record of its origin has one that knows no options."""

    config: dict[str, Any]
    origin: Origin

    @cached_property
    def values(self) -> dict[str, Any]:
        return {key: value for key, value in identity(self.config).items() if key not in NEVER_KEPT}

    @cached_property
    def users_keys(self) -> set[str]:
        return {key for key, source in self.origin.sources.items() if source == USER}

    @cached_property
    def bound_formulas(self) -> dict[str, str]:
        """The user's own interpolations and those of an option that they chose, such as Vmin = −Vmax."""
        return {
            key: formula
            for key, formula in self.origin.formulas.items()
            if key in self.values
            and self.origin.source(key) in (USER, *self.origin.chosen)
            and _references(key, formula)
            and not _is_tuned(formula)
        }


@dataclass(frozen=True)
class Settled:
    config: dict[str, Any]
    origin: Origin
    kept: list[str] = field(default_factory=list)  # each stored value that replaced a default, in words
    continues: int | None = None  # the stored job that it is, by index


def settle(asked: list[Known], stored: list[Known]) -> list[Settled]:
    """The config that each asked job runs with. A new job gets the stored settings as far as they apply."""
    matches = _matches(asked, stored)
    settled = {cell: _continued(asked[cell], stored[index], index) for cell, index in matches.items()}
    origins = {index: settled[cell].origin for cell, index in matches.items()}
    known = [Known(one.config, origins.get(index, one.origin)) for index, one in enumerate(stored)]
    donors = list({repr((one.values, one.origin)): one for one in known}.values())  # one seed speaks for all
    return [settled.get(cell) or _inherited(job, donors) for cell, job in enumerate(asked)]


def _matches(asked: list[Known], stored: list[Known]) -> dict[int, int]:
    """The stored job, if any, that each asked one continues."""
    found: dict[int, tuple[int, int]] = {}
    for cell, job in enumerate(asked):
        fitting = []
        for index, old in enumerate(stored):
            if old.config["seed"] != job.config["seed"] or _users_differences(job, old) - {*job.bound_formulas}:
                continue
            changes = _kept(job, old)
            values = Known(_applied(job, changes), job.origin).values
            if all(values.get(key) == old.values.get(key) for key in values | old.values):
                distance = (len(old.users_keys - job.users_keys), _size(job, changes))
                fitting.append((distance, "steps" in changes, -old.config["steps"], index))
        if fitting:
            distance, *_, index = min(fitting)
            _refuse_doubt([stored[other[-1]] for other in fitting if other[0] == distance])
            found[cell] = index, distance[1]
    # Without a record, two different cells can fit one job. It is the nearer one's.
    nearest: dict[int, int] = {}
    for index, changed in found.values():
        nearest[index] = min(changed, nearest.get(index, changed))
    return {cell: index for cell, (index, changed) in found.items() if changed == nearest[index]}


def _size(job: Known, changes: Changes) -> int:
    """A change of kind, as from a number to null, counts twice."""
    return sum(1 + (type(value) is not type(job.values.get(key))) for key, value in changes.items() if key != "steps")


def _refuse_doubt(candidates: list[Known]) -> None:
    for key in dict.fromkeys(key for one in candidates for key in one.values):
        if len(values := sorted({str(one.values.get(key)) for one in candidates})) > 1:
            raise BadInput(
                f"{key}: the sweep has jobs with {' and '.join(values)}, and its default has changed. "
                "Type the value that you mean."
            )


def _continued(job: Known, old: Known, index: int) -> Settled:
    settled = _settled(job, _kept(job, old))
    now, then = settled.origin, old.origin
    if not then.options:
        return replace(settled, continues=index)
    # A key stays the user's only while every command that leads to this job sets it.
    sources = {key: now.source(key) if source == USER else source for key, source in then.sources.items()}
    chosen = [group for group in then.chosen if group in now.chosen]
    return replace(settled, origin=Origin(sources, then.options, chosen, then.steps or now.steps), continues=index)


def _inherited(job: Known, donors: list[Known]) -> Settled:
    """Each default comes from the most similar stored job whose value applies."""

    def distance(old: Known) -> tuple[int, bool, int]:
        return len(_other_groups(job, old)), not old.origin.options, len(_users_differences(job, old))

    changes: Changes = {}
    open_keys = {"steps", *job.values, *(key for old in donors for key in old.values)} - job.users_keys
    for old in sorted(donors, key=distance):
        offered = _offered(job, old, open_keys)
        changes |= offered
        open_keys -= offered.keys()
    return _settled(job, _differing(job, changes))


def _settled(job: Known, changes: Changes) -> Settled:
    config, origin, today = _applied(job, changes), job.origin, flatten(job.config)
    # Where its values were not today's, a job is no longer an example of the option that they came from.
    outdated = {origin.source(key) for key in changes} - {*origin.chosen}
    options = {group: option for group, option in origin.options.items() if group not in outdated}
    steps = None if "steps" in job.users_keys else config["steps"]
    shown = sorted(key for key in changes if not key.endswith("._target_"))
    kept = [f"{key}={_text(changes[key])} (now {_text(today.get(key, ABSENT))})" for key in shown]
    return Settled(config, replace(origin, options=options, steps=steps, formulas={}), kept)


def _kept(job: Known, old: Known) -> Changes:
    return _differing(job, _offered(job, old, {"steps", *job.values, *old.values} - job.users_keys))


def _differing(job: Known, offered: Changes) -> Changes:
    today = job.values | {"steps": job.config["steps"]}
    return {key: value for key, value in offered.items() if (None if value is ABSENT else value) != today.get(key)}


def _offered(job: Known, old: Known, keys: set[str]) -> Changes:
    """Those values of a stored job that apply to `job`, among `keys`, none of which its user set."""
    others, differences = _other_groups(job, old), _users_differences(job, old)
    # An option with no name leaves no trace in a stored config, but for its values. A study's values may be retuned.
    untraced = {group for group in job.origin.chosen if f"{group}.name" not in job.values} - old.origin.options.keys()
    untraced.discard("experiment")
    other_recipe = "recipe" in others or (bool(others or differences) and _other_kind(job, old))

    def applies(key: str) -> bool:
        sources, formula = {job.origin.source(key), old.origin.sources.get(key)}, job.origin.formulas.get(key, "")
        if sources & others or key in job.bound_formulas or _references(key, formula) & differences:
            return False
        if others & {"head", "env"} and (_is_tuned(formula) or FOR_THE_HEAD.fullmatch(key)):
            return False
        if other_recipe and ("recipe" in sources or _is_tuned(formula)):
            return False
        if differences & WITHHELD_BY.get(key, set()):
            return False
        if "env" in others and (sources - {BASE, "recipe"} or key.startswith("env.")):
            return False
        return _is_tuned(formula) or job.origin.source(key) not in untraced

    offered = {key: old.values.get(key, ABSENT) for key in keys - old.users_keys - {"steps"} if applies(key)}
    budget = old.origin.steps if old.origin.options or "steps" in old.users_keys else old.config["steps"]
    return offered | ({"steps": budget} if budget and "steps" in keys and applies("steps") else {})


def _other_kind(job: Known, old: Known) -> bool:
    """Of observation. Format 1 did not record it, and had no continuous actions."""
    now, then = job.values.get("recipe.kind"), old.values.get("recipe.kind")
    return now != then if then else now == "continuous"


def _other_groups(job: Known, old: Known) -> set[str]:
    """The groups for which the user wants another option than they did."""
    now, then = job.origin, old.origin
    named = {key.removesuffix(".name") for key in job.users_keys | old.users_keys if key.endswith(".name")}
    others = {
        group
        for group in {*now.chosen, *then.chosen, *named}
        if job.values.get(f"{group}.name") != old.values.get(f"{group}.name")
        or then.options.get(group, now.options.get(group)) != now.options.get(group)
    }
    if old.values.get("recipe.name") is None and "experiment" in now.chosen:
        others.discard("recipe")  # format 1 had none, so the study's own pick is no change
    if "experiment" in others:  # which may pick other groups' options
        nameless = {group for group in now.options if f"{group}.name" not in job.values}
        others |= {group for group in nameless if then.options.get(group) != now.options[group]}
    return others


def _users_differences(job: Known, old: Known) -> set[str]:
    """The keys that differ, of those that the user sets now or set then."""
    return {key for key in job.users_keys | old.users_keys if job.values.get(key) != old.values.get(key)}


def _applied(job: Known, changes: Changes) -> dict[str, Any]:
    if not changes:
        return job.config
    config = deepcopy(job.config)
    for key, value in changes.items():
        _put(config, key.split("."), value)
    if job.bound_formulas:
        tree = OmegaConf.create(config)
        for key, formula in job.bound_formulas.items():
            OmegaConf.update(tree, key, formula)
        for key in job.bound_formulas:
            with suppress(OmegaConfBaseException):  # it reads what no stored config holds, so it has not changed
                value = OmegaConf.select(tree, key)
                _put(config, key.split("."), OmegaConf.to_object(value) if OmegaConf.is_config(value) else value)
    return config


def _put(section: dict[str, Any], path: list[str], value: Any) -> None:
    first, *rest = path
    if rest:
        if not isinstance(section.get(first), dict):
            if value is ABSENT:
                return
            section[first] = {}
        _put(section[first], rest, value)
        if not section[first]:
            del section[first]
    elif value is ABSENT:
        section.pop(first, None)
    else:
        section[first] = value


def _references(key: str, formula: str) -> set[str]:
    """The keys that an interpolation reads. Leading dots count up from the key's own section."""
    found = re.findall(r"\$\{(?:oc\.select:)?(\.*)([\w.]+)[,}]", formula)
    return {".".join([*(key.split(".")[: -len(dots)] if dots else []), name]) for dots, name in found}


def _is_tuned(formula: str) -> bool:
    return "${tuned:" in formula


def _text(value: Any) -> str:
    return "unset" if value is ABSENT else json.dumps(value, separators=(",", ":"), ensure_ascii=False).strip('"')
