"""Finding run folders and reading them, finished or not, and after a user may have edited their files."""

import csv
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distq.errors import ConfigError
from distq.storage.folder import RunFolder

RUN_FILES = {"config.yaml", "result.json", "metrics.csv", "checkpoints"}
INSIDE_A_RUN = {"checkpoints", "pictures", "wandb", ".hydra"}
REQUIRED_COLUMNS = ["step", "train/return", "eval/return", "support/clipped"]


def find_runs(folder: Path, visited: set[Path], note: Callable[[str], None]) -> Iterator[Path]:
    """Yield each run's folder once, wherever links lead. `note` is told of what cannot be searched."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        children = sorted(folder.iterdir())
        subfolders = [path for path in children if path.is_dir() and not path.match("wandb/*run-*")]
    except OSError as error:
        return note(f"Left out: {folder} cannot be read: {error.strerror}")
    names = {path.name for path in children}
    # Any one of a run's files may be missing, and any one alone may belong to another program.
    if has_trained := len(names & RUN_FILES) > 1:
        subfolders = [path for path in subfolders if path.name not in INSIDE_A_RUN]
    for link in (path for path in children if not (has_trained or path.exists() or folder.name == "wandb")):
        note(f"Left out: {link} is a link that leads nowhere")
    inner = [run for path in subfolders for run in find_runs(path, visited, note)]
    is_waiting = False
    if not inner and "distribution.csv" not in names:  # that file is distq-exact's
        with suppress(ConfigError, OSError):
            is_waiting = RunFolder(folder).config() is not None
    yield from [folder, *inner] if has_trained or is_waiting else inner


class StoredRun:
    """One seed of one setting. `metrics` is None unless it can be trusted."""

    def __init__(self, path: Path, note: Callable[[str], None]) -> None:
        self.path, folder = path, RunFolder(path)
        self.config = _read_config(folder)
        self.result: dict[str, Any] = {"status": "waiting", "steps": 0}
        self.metrics: pd.DataFrame | None = None
        try:
            self.result = folder.result() or self.result
        except (ConfigError, OSError) as error:
            note(f"Left out: {error}")
            return
        # A run that has been given more steps keeps its score, at the length at which it earned it.
        if earned := self.result if self.is_finished else folder.last_finished():
            wanted = self.config["steps"]
            self.result = earned
            self.config["steps"] = steps = earned.get("planned_steps", min(earned["steps"], wanted))
            if steps < wanted:
                note(f"{path} is scored at {steps:,} steps, since it has not finished {wanted:,}.")
        try:
            metrics = _read_metrics(path / "metrics.csv")
            self.metrics = self._checked(metrics.loc[: self.result["steps"]]) if self.is_finished else metrics
        except ConfigError as error:
            if self.is_finished:
                note(f"{path / 'metrics.csv'} {error}. The score counts, but the setting has no auc and no clipped.")

    @property
    def is_finished(self) -> bool:
        return self.result["status"] == "finished"

    @property
    def columns(self) -> list[str]:
        return [] if self.metrics is None else list(self.metrics.columns)

    @cached_property
    def distributions(self) -> dict[str, Any]:
        return RunFolder(self.path).distributions(self.result["steps"]) or {}

    def curve(self, column: str) -> pd.Series:
        """Return a column's values by step. The scores end with the closing evaluation."""
        if self.metrics is None or column not in self.metrics:
            return pd.Series(dtype=float)
        curve = self.metrics[column].dropna()
        if column == "eval/return" and self.is_finished and self.result["eval_return_mean"] is not None:
            curve.loc[self.result["steps"]] = self.result["eval_return_mean"]
        return curve

    def final(self, column: str) -> float:
        """Return a column's value in the closing evaluation, or else its mean over the last quarter of training."""
        if column in self.result["evaluation"]:
            return self.result["evaluation"][column]
        curve = self.curve(column)
        return curve.tail(max(1, len(curve) // 4)).mean()

    def _checked(self, metrics: pd.DataFrame) -> pd.DataFrame:
        """Raise unless the table has all that the run wrote before its last step, and agrees with its score."""
        config, steps, score = self.config, self.result["steps"], self.result["eval_return_mean"]
        evaluations, envs = metrics["eval/return"].dropna(), config["env"]["num_envs"]
        made = metrics.index if "estimate" in self.result else evaluations.index  # an unsound estimate has no value
        for what, section, present in [("row", "log", metrics.index), ("evaluation", "eval", made)]:
            if every := config[section]["every"]:
                due = np.ceil(np.arange(every, steps, every) / envs) * envs  # the clock moves by `envs`
                if len(missing := np.setdiff1d(due[due < steps], present)):
                    raise ConfigError(f"lacks the {what} at step {missing[0]:,.0f}")
        # Under `auto`, the closing evaluation is a larger one than the curve's last.
        if (
            config["eval"]["episodes"] != "auto"
            and score is not None
            and not isclose(evaluations.get(steps, score), score, rel_tol=1e-3)
        ):
            raise ConfigError("does not end with the score in result.json")
        return metrics


def _read_config(folder: RunFolder) -> dict[str, Any]:
    """Read `config.yaml`, or else the copy that is saved with the weights. Only that takes PyTorch."""
    try:
        if config := folder.config():
            return config
        raise ConfigError(f"{folder.path} has no config.yaml")
    except ConfigError:
        from distq.storage import checkpoint

        with suppress(ConfigError):
            return checkpoint.load(folder.weights("last"))["config"]
        raise


def _read_metrics(path: Path) -> pd.DataFrame:
    """Return its columns of numbers, by step. A line that was cut short is left out."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if None not in row.values() and row["step"]]
        columns = {name: [float(row[name] or "nan") for row in rows] for name in REQUIRED_COLUMNS}
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}" if path.exists() else "is missing") from None
    except (ValueError, KeyError, csv.Error):
        raise ConfigError("is not a table of distq's columns in UTF-8, with commas and decimal points") from None
    for name in filter(None, rows[0] if rows else ()):
        with suppress(ValueError):  # a column of remarks, from a spreadsheet
            columns[name] = [float(row[name] or "nan") for row in rows]
    table = pd.DataFrame(columns, dtype=float).drop_duplicates().set_index("step").sort_index()
    if table.index.has_duplicates:
        raise ConfigError(f"has rows that disagree about step {table.index[table.index.duplicated()][0]:,.0f}")
    return table
