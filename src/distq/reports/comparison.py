"""Settings side by side: which keys vary, and who is behind whom."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import chain
from math import isclose
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from distq.errors import BadInput
from distq.reports import published, statistics
from distq.reports.naming import describe, differently_set, needed_keys, telling_keys, text, varying_keys
from distq.reports.question import IDEALS, Condition, Question
from distq.reports.records import SCORE, Variant

Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def ordering(value: Any) -> tuple[int, Any]:
    """Numbers by size, then words, then what is absent."""
    return (2, 0) if value is None else (0, value) if isinstance(value, int | float) else (1, str(value))


def _family(one: Variant) -> tuple[str, str]:
    """Equal for variants of one environment. Between families, most keys differ with the preset."""
    env = one.config["env"]
    return env["_target_"], env.get("id") or env.get("game") or env["name"]


def _sets_apart(key: str) -> bool:
    """Whether runs that differ in this key are kept from being ranked."""
    scale = key.split(".")[0] in ("env", "eval") and key not in ("env.num_envs", "eval.every")
    return scale or key in ("code.env", "steps")


class Standing(NamedTuple):
    reference: Variant  # the best of its ranking, or its baseline
    gap: statistics.Estimate
    verdict: str


class Comparison:
    def __init__(self, settings: list[Variant], question: Question | None = None) -> None:
        question = question or Question()
        self.baseline = [Condition.parse("--baseline", typed, settings) for typed in question.baseline]
        settings, self.metric, self.sign = question.select(settings), question.measure, question.sign
        swept = [key for one in settings for record in one.seeds.values() for key in record.result.get("swept", ())]
        self.axes = axes = telling_keys([one.config for one in settings], swept)
        self.settings = sorted(settings, key=lambda one: [ordering(one.values.get(key)) for key in axes])
        # Only settings with the same task and the same budget are ranked against each other.
        self.rankings = grouped(self.settings, lambda one: (one.task, one.config["steps"]))
        self.varying = [key for key in varying_keys([one.values for one in settings]) if not key.endswith("._target_")]
        self.differences: dict[Variant, list[str]] = {}
        for family in grouped(self.settings, _family):
            self.differences |= dict.fromkeys(family, self._differences_of(family))
        # What the figures are drawn against: enough to tell rivals apart, without the keys that follow from those.
        self.agent_keys = [key for key in axes if not _sets_apart(key)]
        self.rival_keys: set[str] = set()  # all that vary within a ranking
        for ranking in self.rankings:
            rivals = [one.values for one in ranking]
            self.rival_keys.update(varying := varying_keys(rivals))
            self.agent_keys += needed_keys(rivals, varying, self.agent_keys)
        self.keys = list(dict.fromkeys(chain(axes, self.agent_keys, *self.differences.values())))

    def _differences_of(self, family: list[Variant]) -> list[str]:
        """The keys that differ within it, and those that its user set and that any other setting has otherwise."""
        users = {key for one in family for record in one.seeds.values() for key in record.users_keys}
        beyond = [key for key in self.varying if key in users and not key.startswith("env.")]
        return list(dict.fromkeys([*differently_set([one.values for one in family]), *beyond]))

    def label(self, one: Variant) -> str:
        """What tells a setting from the others in its ranking."""
        keys = dict.fromkeys([*self.agent_keys, *(key for key in self.differences[one] if not _sets_apart(key))])
        return describe(one.config, keys)

    def env_name(self, one: Variant) -> str:
        env = one.config["env"]
        return env.get("id") or " ".join(str(env[key]) for key in ("name", "game") if key in env)

    def task_keys(self, one: Variant) -> list[str]:
        """Those that tell its ranking from others on the same environment, but for the budget."""
        apart = (key for key in self.differences[one] if _sets_apart(key))
        return [key for key in apart if key not in ("env", "steps") and key in one.values]

    def title(self, one: Variant) -> str:
        """What tells its ranking from the others."""
        details = [describe(one.config, [key]) for key in self.task_keys(one)]
        return ", ".join([self.env_name(one), *details, f"{one.config['steps']:,} steps"])

    def merit(self, one: Variant) -> tuple[float, float]:
        """Higher is better. Of two with the same mean, the one whose Z has the smaller error leads."""
        if not one.finished:
            return -np.inf, -np.inf
        mean, errors = one.scores.mean(), one.figure("crps")
        first = -abs(mean - IDEALS[self.metric]) if self.metric in IDEALS else self.sign * mean
        return first, -errors.mean() if len(errors) else -np.inf

    @property
    def superlative(self) -> str:
        return "truest" if self.metric in IDEALS else "highest" if self.sign > 0 else "lowest"

    def best(self, settings: Iterable[Variant]) -> Variant:
        return max((one for one in settings if one.finished), key=self.merit)

    @cached_property
    def standings(self) -> dict[Variant, Standing]:
        """For each setting that has a score."""
        standings = {}
        for ranking in self.rankings:
            if scored := [one for one in ranking if one.finished]:
                references = self._baselines(scored) or [self.best(scored)] * len(scored)
                gaps = statistics.gaps([one.scores for one in scored], [one.scores for one in references])
                for one, reference, gap in zip(scored, references, gaps, strict=True):
                    verdict = self._verdict(one, reference, gap) if len(scored) > 1 else "not compared"
                    standings[one] = Standing(reference, gap, verdict)
        return standings

    def verdict(self, one: Variant) -> str:
        return self.standings[one].verdict if one.finished else "no score"

    def _verdict(self, one: Variant, reference: Variant, gap: statistics.Estimate) -> str:
        if one is reference:
            return "baseline" if self.baseline else self.superlative
        if not gap.excludes_zero:
            return "unresolved"
        tails = [each.figure("cvar_10") for each in (one, reference)]
        if self.metric == SCORE and all(map(len, tails)):
            tail, _ = statistics.gaps(tails, [tails[1]] * 2)
            if gap.value * tail.value < 0 and not tail.low <= 0 <= tail.high:
                return "trade-off"  # the mean says one thing, and the worst tenth of the episodes the other
        return "better" if self.merit(one) > self.merit(reference) else "worse"

    def _baselines(self, scored: list[Variant]) -> list[Variant]:
        """For each setting, the one that fits `--baseline`, or of several, the one that has its other keys."""
        if not self.baseline:
            return []
        named = {condition.key for condition in self.baseline}
        fitting = [one for one in scored if all(c.key in one.values and c.holds(one.values) for c in self.baseline)]
        if not fitting:
            raise BadInput(f"--baseline: no setting of {self.title(scored[0])} fits it and has a score")
        open_keys = [key for key in varying_keys([one.values for one in fitting]) if key in {*self.agent_keys} - named]
        baselines = []
        for one in scored:
            alike = [each for each in fitting if all(each.values.get(key) == one.values.get(key) for key in open_keys)]
            if one not in fitting and len(alike) != 1:
                more = f" Add --baseline {open_keys[0]}=…" if open_keys else ""
                raise BadInput(
                    f"--baseline: {len(fitting)} settings fit, and no one of them is {self.label(one)}'s.{more}"
                )
            baselines.append(one if one in fitting else alike[0])
        return baselines

    @cached_property
    def other_differences(self) -> pd.DataFrame | None:
        """Every key that differs and has no column, such as what comes with a preset or a head."""
        keys = [key for key in self.varying if key not in self.keys]
        rows = [{key: text(one.values.get(key, "")) for key in [*self.keys, *keys]} for one in self.settings]
        return pd.DataFrame(rows) if keys else None

    @cached_property
    def scales(self) -> list[tuple[float, float] | None]:
        """The scores that become 0 and 1 in each ranking. None where all are the same, which tells nothing."""
        scales = []
        for ranking in self.rankings:
            scores = np.concatenate([one.scores for one in ranking])
            seen = (scores.min(), scores.max()) if len(scores) and not isclose(scores.min(), scores.max()) else None
            scales.append(published.random_and_human(ranking[0].config["env"]) or seen)
        return scales

    @cached_property
    def across_tasks(self) -> pd.DataFrame | None:
        """The normalised IQM of each agent that has a score on every task, if each environment has one ranking."""
        environments = len({ranking[0].env for ranking in self.rankings})
        if self.metric != SCORE or environments < max(2, len(self.rankings)):
            return None
        keys = list(dict.fromkeys([*self.agent_keys, "code.agent"]))
        scale_of = {one: scale for ranking, scale in zip(self.rankings, self.scales, strict=True) for one in ranking}
        rows = []
        for agent in grouped((one for one in self.settings if one.finished), lambda one: describe(one.config, keys)):
            tasks = [(one.scores - scale[0]) / (scale[1] - scale[0]) for one in agent if (scale := scale_of[one])]
            if tasks and len(agent) == len(self.rankings):
                means = [task.mean() for task in tasks]
                rows.append(
                    (describe(agent[0].config, keys), len(tasks), *statistics.stratified(tasks), np.mean(means))
                )
        table = pd.DataFrame(rows, columns=["setting", "tasks", "iqm", "iqm_low", "iqm_high", "mean"])
        # Scaled by its own seeds alone, an agent scores about a half however good it is.
        by_own_seeds = any(
            len(ranking) < 2 and not published.random_and_human(ranking[0].config["env"]) for ranking in self.rankings
        )
        return table.sort_values("iqm", ascending=False) if rows and not by_own_seeds else None
