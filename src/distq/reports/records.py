"""Reading run folders, finished or not, and gathering their seeds into settings."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distq.errors import BadInput
from distq.reports.naming import setting
from distq.storage.folder import RunFolder
from distq.storage.identity import fingerprint


@dataclass
class Record:
    """One seed of one setting."""

    path: Path
    config: dict[str, Any]
    result: dict[str, Any]
    metrics: pd.DataFrame

    @classmethod
    def read(cls, path: Path) -> "Record":
        folder, metrics = RunFolder(path), pd.DataFrame({"step": []})
        if (path / "metrics.csv").exists():
            try:
                metrics = pd.read_csv(path / "metrics.csv", dtype=float).astype({"step": int})
            except (ValueError, KeyError) as error:
                raise BadInput(f"{path / 'metrics.csv'} is not a table of numbers with a column `step`") from error
        return cls(path, folder.config() or {}, folder.result() or {"status": "waiting", "steps": 0}, metrics)

    @property
    def status(self) -> str:
        short = self.result["status"] == "finished" and self.result["steps"] < self.config["steps"]
        return "waiting" if short else self.result["status"]

    def series(self, column: str) -> pd.Series:
        """A column's values by step."""
        if column not in self.metrics:
            return pd.Series(dtype=float)
        values = self.metrics[column].to_numpy()
        return pd.Series(values[~np.isnan(values)], self.metrics["step"].to_numpy()[~np.isnan(values)])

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
        return float(np.average(self.evaluations, weights=np.diff(self.evaluations.index, prepend=0)))

    @property
    def clipped(self) -> float:
        """The share of target mass outside the support, in the last quarter of training."""
        shares = self.series("support/clipped").to_numpy()
        return float(shares[-max(1, len(shares) // 4) :].mean()) if len(shares) else np.nan


@dataclass
class Setting:
    """Runs that differ only in their seed."""

    config: dict[str, Any]
    seeds: dict[int, Record] = field(default_factory=dict)

    @cached_property
    def values(self) -> dict[str, Any]:
        return setting(self.config)

    @cached_property
    def finished(self) -> list[Record]:
        return [record for _, record in sorted(self.seeds.items()) if record.status == "finished"]

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([record.result["eval_return_mean"] for record in self.finished], float)

    @cached_property
    def task(self) -> str:
        """Equal for settings whose scores are on one scale."""
        return fingerprint({key: value for key, value in self.config["env"].items() if key not in ("name", "num_envs")})

    @property
    def advice(self) -> dict[str, str] | None:
        """What at least half of the seeds say about the support."""
        given = [advice for record in self.finished if (advice := record.result["support_advice"])]
        return given[0] if given and 2 * len(given) >= len(self.finished) else None

    def calibration(self, name: str) -> np.ndarray:
        closing = [record.result["evaluation"] for record in self.finished]
        return np.array([row[f"calibration/{name}"] for row in closing if f"calibration/{name}" in row], float)


def gather(directories: Sequence[Path]) -> tuple[list[Setting], list[str]]:
    """The settings under these folders, and a note on each run that is left out."""
    paths = {path.resolve(): path for directory in directories for path in _runs(directory)}
    settings: dict[str, Setting] = {}
    notes = []
    for path in paths.values():
        try:
            record = Record.read(path)
        except (BadInput, OSError) as error:
            notes.append(f"Left out: {error}")
            continue
        seeds = settings.setdefault(fingerprint(setting(record.config)), Setting(record.config)).seeds
        if (twin := seeds.setdefault(record.config["seed"], record)) is not record:
            spare, kept = sorted([record, twin], key=lambda one: (one.status == "finished", one.result["steps"]))
            seeds[record.config["seed"]] = kept
            notes.append(f"Left out: {spare.path} has the same setting and seed as {kept.path}")
    if not settings:
        raise BadInput(notes[0] if notes else f"there are no distq runs under {', '.join(map(str, directories))}")
    return list(settings.values()), notes


def _runs(directory: Path) -> Iterator[Path]:
    if not directory.is_dir():
        raise BadInput(f"{directory} is not a folder")
    for root, folders, files in os.walk(directory):
        folders[:] = sorted(name for name in folders if name != "wandb" and name != ".hydra")
        if "config.yaml" in files and ("result.json" in files or "distribution.csv" not in files):
            folders.clear()
            yield Path(root)
