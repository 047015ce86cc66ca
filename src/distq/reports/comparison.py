"""Settings side by side: which keys vary, a row of figures for each, and who is behind whom."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from math import isclose
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from distq.reports import published, statistics
from distq.reports.naming import describe, differently_set, needed_keys, telling_keys, text, varying_keys
from distq.reports.records import Variant

CALIBRATION = ("bias", "coverage_50", "coverage_90", "crps", "wasserstein", "floor", "to_fixed_point")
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


class Comparison:
    def __init__(self, settings: list[Variant]) -> None:
        swept = [key for one in settings for record in one.seeds.values() for key in record.result.get("swept", ())]
        axes = telling_keys([one.config for one in settings], swept)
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

    def label(self, one: Variant, without: Sequence[str] = ()) -> str:
        """What tells a setting from the others in its ranking."""
        keys = dict.fromkeys([*self.agent_keys, *(key for key in self.differences[one] if not _sets_apart(key))])
        return describe(one.config, [key for key in keys if key not in without])

    def env_name(self, one: Variant) -> str:
        env = one.config["env"]
        return env.get("id") or " ".join(str(env[key]) for key in ("name", "game") if key in env)

    def title(self, one: Variant) -> str:
        """What tells its ranking from the others."""
        keys = [key for key in self.differences[one] if _sets_apart(key) and key not in ("env", "steps")]
        details = [describe(one.config, [key]) for key in keys if key in one.values]
        return ", ".join([self.env_name(one), *details, f"{one.config['steps']:,} steps"])

    @cached_property
    def standings(self) -> dict[Variant, tuple[statistics.Estimate, str]]:
        """The gap to the best of its ranking and the verdict, for each setting that has a score."""
        standings = {}
        for ranking in self.rankings:
            if scored := [one for one in ranking if one.finished]:
                best = max(scored, key=lambda one: one.scores.mean())
                for one, gap in zip(scored, statistics.gaps_to_best([one.scores for one in scored]), strict=True):
                    leader = "highest" if len(scored) > 1 else "not compared"
                    standings[one] = gap, leader if one is best else "worse" if gap.high < 0 else "unresolved"
        return standings

    def verdict(self, one: Variant) -> str:
        return self.standings[one][1] if one.finished else "no score"

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each setting, ranking by ranking, from the highest mean down."""
        ranked = [
            one
            for ranking in self.rankings
            for one in sorted(ranking, key=lambda one: -one.scores.mean() if one.finished else np.inf)
        ]
        table = pd.DataFrame([self._row(one) for one in ranked])
        unused = [name for name in CALIBRATION if table[name].isna().all()]
        return table.drop(columns=unused)

    def _row(self, one: Variant) -> dict[str, Any]:
        def mean(values: Iterable[float]) -> statistics.Estimate:
            return statistics.mean(np.fromiter(values, float))

        done, advice = one.finished, one.advice
        gap = self.standings[one][0] if done else statistics.Estimate()
        row = {
            **{key: text(one.values[key]) if key in one.values else "" for key in self.keys},
            "seeds": len(done),
            "seeds_planned": len(one.seeds),
            "seeds_failed": sum(record.status == "failed" for record in one.seeds.values()),
            **dict(zip(("mean", "ci_low", "ci_high"), mean(one.scores), strict=True)),
            "iqm": statistics.iqm(one.scores) if done else np.nan,
            "worst": min(one.scores, default=np.nan),
            **dict(zip(("auc", "auc_low", "auc_high"), mean(record.area for record in done), strict=True)),
            **dict(zip(("gap", "gap_low", "gap_high"), gap, strict=True)),
            "verdict": self.verdict(one),
            "clipped": mean(record.late_mean("support/clipped") for record in done).value,
            **{name: mean(one.calibration(name)).value for name in CALIBRATION},
            "seconds": mean(record.result["seconds"] for record in done).value,
            "steps": one.config["steps"],
            "advice": advice["overrides"] if advice else "",
        }
        for name in dict.fromkeys(name for record in done for name in record.added_metrics):
            row[f"metric/{name}" if name in row else name] = mean(record.late_mean(name) for record in done).value
        return row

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
        if len(self.rankings) < 2 or len({ranking[0].env for ranking in self.rankings}) < len(self.rankings):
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
