"""Settings side by side: which keys vary, and who is behind whom."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from distq.analysis.evaluation import intervals
from distq.analysis.evaluation.intervals import Estimate
from distq.analysis.naming import (
    GROUPS,
    Keys,
    differently_set,
    distinguishing_keys,
    is_task_key,
    needed_keys,
    varying_keys,
)
from distq.analysis.reports import statistics
from distq.analysis.reports.conditions import Condition, select_runs
from distq.analysis.reports.effects import Cell, Effect, effects
from distq.analysis.reports.frames import CALIBRATION, KEYS, RUN, SCORE, SETTING, metric_columns, swept_keys, typed_keys
from distq.analysis.reports.labels import Labels
from distq.errors import ConfigError
from distq.storage.identity import fingerprint

ALIASES = {"mean": SCORE, "eval/return": SCORE, "eval_return_mean": SCORE, "support/clipped": "clipped"}
ERRORS = {"sd", "clipped", "crps", "relative_crps", "wasserstein", "floor", "to_fixed_point", "seconds"}
ERRORS |= {"train/loss", "eval/cut"}
IDEALS = {"bias": 0, "start_bias": 0, "tail_bias": 0, "support/lost_mean": 0, "coverage_50": 0.5, "coverage_90": 0.9}
VALUE = "_value"  # the column of the metric that runs are compared by


@dataclass(frozen=True)
class ReportOptions:
    """The options of `distq-compare`, under the same names."""

    metric: str = SCORE
    minimize: bool = False
    where: Sequence[str] = ()
    baseline: Sequence[str] = ()
    label: Mapping[str, str] = field(default_factory=dict)
    heat_map: Sequence[Sequence[str]] = ()
    width: float | None = None
    height: float | None = None
    seed_lines: bool = False
    ignore_edits: bool = False


@dataclass(eq=False)
class Setting:
    """The rows of the runs that differ only in their seed."""

    runs: pd.DataFrame
    reference: "Setting | None" = None  # the best setting of its task, or its baseline
    gap: Estimate = field(default_factory=Estimate)  # to the reference
    verdict: str = "no score"
    is_among_best: bool = False  # whether the seeds cannot show that it is worse than its task's best

    def __post_init__(self) -> None:
        self.keys: Keys = self.runs[KEYS].iloc[0]
        self.estimates = [run.result["estimate"] for run in self.runs[RUN] if "estimate" in run.result]
        # Seeds that the log happens to cover would give a mean that chance has selected.
        self.unsound = next((estimate["unsound"] for estimate in self.estimates if estimate["unsound"]), None)
        self.scored = self.runs[np.isfinite(self.runs[VALUE]) & (self.unsound is None)]
        self.scores = self.scored[VALUE].to_numpy()
        self.results = [run.result for run in self.scored[RUN]]
        self.task = fingerprint({key: self.keys[key] for key in self.keys if is_task_key(key) and key != "env"})
        self.environment = self.keys.get("env.id") or f"{self.keys['env']} {self.keys.get('env.game', '')}".strip()

    def mean(self, column: str = VALUE) -> Estimate:
        """Return a column's mean over seeds. Except in calibration, it is NaN if any seed lacks a value."""
        values = self.scored[column].dropna() if column in CALIBRATION else self.scored[column]
        if len(self.results) == 1 and column == "cvar_alpha":  # a lone run has an interval over its episodes
            return intervals.cvar(np.array(self.results[0].get("eval_scores", ())), self.keys.get("policy.alpha", 0))
        if len(self.results) == 1 and (ends := self.results[0].get("intervals", {}).get(f"calibration/{column}")):
            return Estimate(values.iloc[0], *ends)
        return intervals.mean(self.as_independent(values.to_numpy(float)))

    def as_independent(self, values: np.ndarray) -> np.ndarray:
        """Return values by seed whose mean has the right standard error if they are taken for independent.

        Seeds that resample one log spread as much as its estimate is uncertain, and more of them do not lessen that.
        """
        values = values * np.nan if self.unsound else values
        present = values[~np.isnan(values)]
        if not (self.estimates and len(present)):
            return values
        return present.mean() + (values - present.mean()) * np.sqrt(len(present) + 1)

    @property
    def advice(self) -> dict[str, str] | None:
        """Return the advice on the support, if at least half of the seeds give some."""
        given = [result["support_advice"] for result in self.results if result["support_advice"]]
        return given[0] if given and 2 * len(given) >= len(self.results) else None

    @property
    def biases_z(self) -> bool:
        return any(result.get("biased_z") for result in self.results)


def group(settings: Iterable[Setting], *keys: str, by: str | None = None) -> list[list[Setting]]:
    """Group settings by these config keys, and `by` one of their attributes."""
    groups: dict[Any, list[Setting]] = {}
    for setting in settings:
        values = by and getattr(setting, by), *(setting.keys.get(key, ...) for key in keys)
        groups.setdefault(values, []).append(setting)
    return list(groups.values())


def keys_of(settings: Iterable[Setting]) -> list[Keys]:
    return [setting.keys for setting in settings]


class Comparison:
    """Runs, grouped into settings and ranked within each task.

    `task_keys` tell the tasks apart, and `varied` the settings of one task. `columns` are the keys that tables show.
    """

    def __init__(self, runs: pd.DataFrame, options: ReportOptions) -> None:
        self.options, self.labels = options, Labels(options.label)
        self.metric = ALIASES.get(options.metric, options.metric.removeprefix("calibration/"))
        self.sign = -1 if options.minimize or self.metric in ERRORS else 1
        extreme = "highest" if self.sign > 0 else "lowest"
        self.superlative = "truest" if self.metric in IDEALS else extreme
        self.baseline = [Condition.parse("--baseline", typed, runs) for typed in options.baseline]
        self.runs = self._with_metric(select_runs(runs, options.where))
        self.settings = [Setting(rows) for _, rows in self.runs.groupby(SETTING, sort=False)]
        self.tasks = group(self.settings, by="task")

        # Between environments most keys differ with the preset, so only differences within one get a column.
        columns = distinguishing_keys(keys_of(self.settings), swept_keys(self.runs))
        self.varied = [key for key in columns if not is_task_key(key)]
        for task in self.tasks:
            options_chosen = {*differently_set(keys_of(task))} - {"env", *self.varied}
            self.varied += [key for key in GROUPS if key in options_chosen]
            self.varied += needed_keys(keys_of(task), varying_keys(keys_of(task)), self.varied)
        for settings in group(self.settings, by="environment"):
            columns += differently_set(keys_of(settings))
        typed = {key for key in typed_keys(self.runs) if not key.startswith("env.")}
        columns += [key for key in varying_keys(keys_of(self.settings)) if key in typed]
        self.columns = list(dict.fromkeys([*columns, *self.varied]))
        self.task_keys = list(filter(is_task_key, self.columns))
        for scored in group((setting for setting in self.settings if setting.results), by="task"):
            self._rank(scored)

    def label(self, setting: Setting) -> str:
        """Return the few words that tell a setting from the others of its task."""
        return self.labels.setting(setting.keys, self.varied) or self.labels.setting(setting.keys, ["head"])

    def title(self, setting: Setting) -> str:
        """Return the words that tell its task from the others."""
        peers = [other for other in self.settings if other.environment == setting.environment]
        keys = [key for key in varying_keys(keys_of(peers)) if key in {*self.task_keys} - {"env", "steps"}]
        details = self.labels.phrases(setting.keys, keys)
        return ", ".join([self.labels.environment(setting.environment), *details, f"{setting.keys['steps']:,} steps"])

    def ranked(self, settings: Iterable[Setting]) -> list[Setting]:
        return sorted(settings, key=self._sort_key, reverse=True)

    @cached_property
    def effects(self) -> dict[str, list[Effect]]:
        """Map each task with several settings to the effects of its varied keys and of the pairs that interact."""
        by_seed = self.runs.pivot(index=SETTING, columns="seed", values=VALUE)
        contests, effects_by_task = [task for task in self.tasks if len(task) > 1], {}
        for task in contests:
            cells = [
                Cell(setting.keys, setting.as_independent(by_seed.loc[setting.runs[SETTING].iloc[0]].to_numpy()))
                for setting in task
            ]
            effects_by_task[task[0].task] = effects(cells, self.varied, self.sign, len(contests))
        return effects_by_task

    def _with_metric(self, runs: pd.DataFrame) -> pd.DataFrame:
        def measure(name: str) -> pd.Series:
            if name in metric_columns(runs):
                return runs[name]
            return runs[RUN].map(lambda run: run.final(name) if run.is_finished else np.nan).astype(float)

        values = measure(self.metric)
        if self.metric != SCORE and not np.isfinite(values).any():
            names = {*metric_columns(runs), *(name for run in runs[RUN] for name in run.columns)}
            available = ", ".join(sorted(name for name in names if measure(name).notna().any())) or "none"
            raise ConfigError(f"--metric {self.options.metric}: no finished run has it. They have {available}")
        return runs.assign(**{VALUE: values.where(np.isfinite(values))})

    def _sort_key(self, setting: Setting) -> tuple[float, float]:
        """Return a sort key, higher for a better setting. Between equal means, the lower CRPS wins."""
        if not setting.results:
            return -np.inf, -np.inf
        mean = setting.scores.mean()
        first = -abs(mean - IDEALS[self.metric]) if self.metric in IDEALS else self.sign * mean
        return first, np.nan_to_num(-setting.scored["crps"].mean(), nan=-np.inf)

    def _rank(self, scored: list[Setting]) -> None:
        contenders = sum(len(setting.scores) > 1 for setting in scored)
        best = max(scored, key=self._sort_key)
        samples = {setting: setting.as_independent(setting.scores) for setting in scored}
        for setting in scored:
            setting.reference = reference = self._baseline_of(setting, scored) if self.baseline else best
            setting.gap = statistics.gap(samples[setting], samples[reference], contenders)
            setting.is_among_best = not statistics.gap(samples[setting], samples[best], contenders).excludes_zero
            setting.verdict = self._verdict(setting, reference) if len(scored) > 1 else "not compared"

    def _verdict(self, setting: Setting, reference: Setting) -> str:
        if setting is reference:
            return "baseline" if self.baseline else self.superlative
        if not setting.gap.excludes_zero:
            return "unresolved"
        tails, reference_tails = setting.scored["cvar_10"].dropna(), reference.scored["cvar_10"].dropna()
        if self.metric == SCORE and len(tails) and len(reference_tails):
            tail_gap = statistics.gap(
                setting.as_independent(tails.to_numpy()), reference.as_independent(reference_tails.to_numpy()), 2
            )
            if setting.gap.value * tail_gap.value < 0 and not tail_gap.low <= 0 <= tail_gap.high:
                return "trade-off"  # the mean says one thing, and the worst tenth of the episodes the other
        return "better" if self._sort_key(setting) > self._sort_key(reference) else "worse"

    def _baseline_of(self, setting: Setting, scored: list[Setting]) -> Setting:
        """Return the setting that fits `--baseline`, or of several, the one that has this setting's other keys."""
        fitting = [other for other in scored if all(condition.holds(other.keys) for condition in self.baseline)]
        if not fitting:
            raise ConfigError(f"--baseline: no setting of {self.title(setting)} fits it and has a score")
        if setting in fitting:
            return setting
        named = {condition.key for condition in self.baseline}
        free = [key for key in varying_keys(keys_of(fitting)) if key in self.varied and key not in named]
        alike = group([setting, *fitting], *free)[0][1:]
        if len(alike) != 1:
            hint = f" Add --baseline {free[0]}=…" if free else ""
            raise ConfigError(
                f"--baseline: {len(fitting)} settings fit, and none goes with {self.label(setting)}.{hint}"
            )
        return alike[0]
