"""Reading run folders, finished or not, and gathering their seeds into settings."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distq.errors import BadInput
from distq.reports import statistics
from distq.reports.discovery import run_folders
from distq.reports.metrics import NO_METRICS, check_whole, is_added, read_metrics
from distq.reports.naming import setting
from distq.storage import checkpoint, provenance
from distq.storage.folder import RunFolder
from distq.storage.identity import UNRECORDED, as_run, fingerprint
from distq.storage.job import Commands

CALIBRATION = (
    *("bias", "coverage_50", "coverage_90", "crps", "relative_crps", "uncertainty"),
    *("wasserstein", "floor", "to_fixed_point"),
)
SCORE = "score"
RESERVED = (  # the other columns of a report's tables
    *("seed", "status", "folder", "steps", "seeds", "seeds_planned", "seeds_failed", "mean", "ci_low", "ci_high"),
    *("iqm", "worst", "auc_low", "auc_high", "gap", "gap_low", "gap_high", "verdict", "advice", "metric"),
)


@dataclass
class Record:
    """One seed of one setting."""

    path: Path
    config: dict[str, Any]
    result: dict[str, Any] = field(default_factory=lambda: {"status": "waiting", "steps": 0})
    metrics: pd.DataFrame | None = None  # None unless it can be trusted
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Record":
        folder = RunFolder(path)
        record = cls(path, _config(folder))
        try:
            record.result = folder.result() or record.result
        except (BadInput, OSError) as error:
            record.notes.append(f"Left out: {error}")
            return record
        if earned := record.result if record.status == "finished" else folder.last_finished():
            record._score_by(earned)
        record._read_metrics()
        return record

    def _score_by(self, earned: dict[str, Any]) -> None:
        """A run that has been given more steps keeps its score, at the length at which it earned it."""
        wanted = self.config["steps"]
        steps = earned.get("planned_steps", min(earned["steps"], wanted))
        if steps < wanted:
            self.notes.append(f"{self.path} is scored at {steps:,} steps, since it has not finished {wanted:,}.")
        self.result, self.config["steps"] = earned, steps

    def _read_metrics(self) -> None:
        path, finished = self.path / "metrics.csv", self.status == "finished"
        try:
            metrics = read_metrics(path)
            if finished:
                metrics = metrics.loc[: self.result["steps"]]
                check_whole(metrics, path, self.config, self.result)
            self.metrics = metrics
        except BadInput as error:
            if finished:
                self.notes.append(f"{error}. The score counts, but the setting has no auc and no clipped share.")

    @property
    def status(self) -> str:
        return self.result["status"]

    @property
    def users_keys(self) -> set[str]:
        """Those that were typed, swept or set in a file of the user's. None are known without the record of that."""
        remembered = Commands.read(self.path)
        return {key for command in remembered.commands for key in command if "." in key} if remembered else set()

    def series(self, column: str) -> pd.Series:
        """A column's values by step."""
        metrics = NO_METRICS if self.metrics is None else self.metrics
        return metrics[column].dropna() if column in metrics else pd.Series(dtype=float)

    @cached_property
    def evaluations(self) -> pd.Series:
        """Evaluation scores by step, the closing one included."""
        curve = self.series("eval/return")
        if self.status != "finished":
            return curve
        closing = pd.Series([self.result["eval_return_mean"]], [self.result["steps"]])
        return pd.concat([curve[curve.index < self.result["steps"]], closing])

    @property
    def area(self) -> float:
        """The area under the evaluation curve, over the run's length: the average score while learning."""
        if self.metrics is None:
            return np.nan
        return float(np.average(self.evaluations, weights=np.diff(self.evaluations.index, prepend=0)))

    @cached_property
    def figures(self) -> dict[str, float]:
        """One number for each measure of a finished run. The last are those that a head or a callback logged."""
        if self.status != "finished":
            return {}
        episodes, closing = np.array(self.result.get("eval_scores", ()), float), self.result["evaluation"]
        figures = {
            SCORE: self.result["eval_return_mean"],
            **statistics.risk(episodes),
            "auc": self.area,
            "clipped": self.late_mean("support/clipped"),
            **{name: closing.get(f"calibration/{name}", np.nan) for name in CALIBRATION},
            "seconds": self.result["seconds"],
        }
        for name in filter(is_added, self.columns):
            figures[f"metric/{name}" if name in {*figures, *RESERVED} else name] = self.late_mean(name)
        return figures

    @property
    def columns(self) -> list[str]:
        return [] if self.metrics is None else list(self.metrics.columns)

    def measure(self, name: str) -> float:
        """One of `figures`, or of the closing evaluation, or else a column's late mean. NaN if the run has none."""
        if self.status != "finished":
            return np.nan
        known = self.result["evaluation"] | self.figures
        return known[name] if name in known else self.late_mean(name)

    @cached_property
    def distributions(self) -> dict[str, Any]:
        return RunFolder(self.path).distributions(self.result["steps"]) or {}

    def late_mean(self, column: str) -> float:
        """Over the last quarter of training."""
        values = self.series(column).to_numpy()
        return float(values[-max(1, len(values) // 4) :].mean()) if len(values) else np.nan


@dataclass(eq=False)
class Variant:
    """Runs that differ only in their seed. Its config has the section `code` too."""

    config: dict[str, Any]
    seeds: dict[int, Record] = field(default_factory=dict)
    metric: str = SCORE  # what it is compared by

    @cached_property
    def values(self) -> dict[str, Any]:
        return setting(self.config)

    @cached_property
    def finished(self) -> list[Record]:
        """Those that have a value of the metric."""
        return [record for _, record in sorted(self.seeds.items()) if np.isfinite(record.measure(self.metric))]

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([record.measure(self.metric) for record in self.finished], float)

    @cached_property
    def env(self) -> str:
        """Equal for settings whose environment is configured alike."""
        return fingerprint({key: value for key, value in self.config["env"].items() if key not in ("name", "num_envs")})

    @cached_property
    def protocol(self) -> str:
        """Equal for settings whose closing evaluation is played alike."""
        return fingerprint({key: value for key, value in self.config["eval"].items() if key != "every"})

    @cached_property
    def task(self) -> tuple[str, str | None, str]:
        """Equal for settings whose scores are on one scale."""
        return self.env, self.values.get("code.env"), self.protocol

    @property
    def advice(self) -> dict[str, str] | None:
        """What at least half of the seeds say about the support."""
        given = [advice for record in self.finished if (advice := record.result["support_advice"])]
        return given[0] if given and 2 * len(given) >= len(self.finished) else None

    @property
    def biases_z(self) -> bool:
        return any(record.result.get("biased_z") for record in self.finished)

    def figure(self, name: str) -> np.ndarray:
        """The value of each seed that has one."""
        values = np.array([record.figures.get(name, np.nan) for record in self.finished], float)
        return values[~np.isnan(values)]


def gather(directories: Sequence[Path], ignore_edits: bool = False) -> tuple[list[Variant], list[str]]:
    """The settings under these folders, and a note on each run that is left out or read only in part."""
    records: list[Record] = []
    notes: list[str] = []
    for path in run_folders(directories, notes.append):
        try:
            records.append(Record.read(path))
            notes += records[-1].notes
        except (BadInput, OSError) as error:
            notes.append(f"Left out: {error}")
    if not records:
        raise BadInput(notes[0] if notes else f"there are no distq runs under {', '.join(map(str, directories))}")

    settings: dict[str, Variant] = {}
    started: dict[str, dict[str, Any]] = {}
    # A run that has not started has only its config, so it joins the other seeds of that.
    for record in sorted(records, key=lambda record: not record.result["steps"]):
        planned = fingerprint(setting(record.config))
        if record.result["steps"]:
            started[planned] = _as_run(record, ignore_edits)
        config = started.get(planned, record.config | {"code": {}})
        seeds = settings.setdefault(fingerprint(setting(config)), Variant(config)).seeds
        if (twin := seeds.setdefault(record.config["seed"], record)) is not record:
            spare, kept = sorted([record, twin], key=lambda one: (one.status == "finished", one.result["steps"]))
            seeds[record.config["seed"]] = kept
            notes.append(f"Left out: {spare.path} has the same setting and seed as {kept.path}")
    return list(settings.values()), notes


def _as_run(record: Record, ignore_edits: bool) -> dict[str, Any]:
    config = as_run(record.config, record.result)
    unrecorded = {part: UNRECORDED for part, names in provenance.named_in(record.config).items() if names}
    return config | {"code": {} if ignore_edits else unrecorded | config["code"]}


def _config(folder: RunFolder) -> dict[str, Any]:
    """From `config.yaml`, or else the copy that is saved with the weights."""
    try:
        if config := folder.config():
            return config
        raise BadInput(f"{folder.path} has no config.yaml")
    except BadInput:
        with suppress(BadInput):
            return checkpoint.load(folder.weights("last"))["config"]
        raise
