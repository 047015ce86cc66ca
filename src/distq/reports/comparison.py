"""Settings side by side: which keys vary, a row of figures for each, and who is behind whom."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from distq.reports import published, statistics
from distq.reports.naming import describe, telling_keys, text
from distq.reports.records import Setting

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


class Comparison:
    def __init__(self, settings: list[Setting]) -> None:
        swept = [key for one in settings for record in one.seeds.values() for key in record.result.get("swept", ())]
        self.keys = telling_keys([one.config for one in settings], swept)
        self.settings = sorted(settings, key=lambda one: [ordering(one.values.get(key)) for key in self.keys])
        # Only settings with the same task and the same budget are ranked against each other.
        self.arenas = grouped(self.settings, lambda one: (one.task, one.config["steps"]))
        self.task_keys = [key for key in self.keys if key.split(".")[0] == "env" and key != "env.num_envs"]
        self.agent_keys = [key for key in self.keys if key not in (*self.task_keys, "steps")]

    def label(self, one: Setting) -> str:
        """What tells a setting from the others in its arena."""
        return describe(one.config, self.agent_keys)

    def title(self, one: Setting) -> str:
        """What tells its arena from the others."""
        env = one.config["env"]
        name = env.get("id") or " ".join(env[key] for key in ("name", "game") if key in env)
        others = [key for key in self.task_keys if key not in ("env", "env.id", "env.game") and key in one.values]
        return ", ".join([name, *(describe(one.config, [key]) for key in others), f"{one.config['steps']:,} steps"])

    @cached_property
    def standings(self) -> dict[int, tuple[statistics.Estimate, str]]:
        """The gap to the best of its arena and the verdict, by `id` of each setting that has a score."""
        standings = {}
        for arena in self.arenas:
            if scored := [one for one in arena if one.finished]:
                best = max(scored, key=lambda one: one.scores.mean())
                for one, gap in zip(scored, statistics.gaps_to_best([one.scores for one in scored]), strict=True):
                    leader = "highest" if len(scored) > 1 else "not compared"
                    standings[id(one)] = gap, leader if one is best else "worse" if gap.high < 0 else "unresolved"
        return standings

    def verdict(self, one: Setting) -> str:
        return self.standings[id(one)][1] if one.finished else "no score"

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each setting, arena by arena, from the highest mean down."""
        ranked = [
            one
            for arena in self.arenas
            for one in sorted(arena, key=lambda one: -one.scores.mean() if one.finished else np.inf)
        ]
        table = pd.DataFrame([self._row(one) for one in ranked])
        unused = [name for name in CALIBRATION if table[name].isna().all()]
        return table.drop(columns=unused)

    def _row(self, one: Setting) -> dict[str, Any]:
        def mean(values: Iterable[float]) -> statistics.Estimate:
            return statistics.mean(np.fromiter(values, float))

        done, advice = one.finished, one.advice
        gap = self.standings[id(one)][0] if done else statistics.Estimate()
        return {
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
            "clipped": mean(record.clipped for record in done).value,
            **{name: mean(one.calibration(name)).value for name in CALIBRATION},
            "seconds": mean(record.result["seconds"] for record in done).value,
            "steps": one.config["steps"],
            "advice": advice["overrides"] if advice else "",
        }

    @cached_property
    def across_tasks(self) -> pd.DataFrame | None:
        """The normalised IQM of each agent that has a score on every task, if each task has one budget."""
        if len(self.arenas) < 2 or len({arena[0].task for arena in self.arenas}) < len(self.arenas):
            return None
        agents: dict[str, list[np.ndarray]] = defaultdict(list)
        for arena in self.arenas:
            scores = np.concatenate([one.scores for one in arena])
            for one in arena:
                if one.finished:
                    low, high = published.random_and_human(one.config["env"]) or (scores.min(), scores.max())
                    agents[self.label(one)].append((one.scores - low) / (high - low) if high > low else one.scores**0)
        rows = [
            (label, len(tasks), *statistics.stratified(tasks), np.mean([task.mean() for task in tasks]))
            for label, tasks in agents.items()
            if len(tasks) == len(self.arenas)
        ]
        table = pd.DataFrame(rows, columns=["setting", "tasks", "iqm", "iqm_low", "iqm_high", "mean"])
        return table.sort_values("iqm", ascending=False) if rows else None
