"""Reading `metrics.csv` after a user may have opened, sorted and saved it."""

import csv
from contextlib import suppress
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distq.errors import BadInput
from distq.storage.folder import BUILT_IN

USED = ["step", "train/return", "eval/return", "support/clipped"]
NO_METRICS = pd.DataFrame(columns=USED, dtype=float).set_index("step")


def is_added(column: str | None) -> bool:
    """Whether a head or a callback has added it to those that every run may have."""
    return column is not None and column != "" and not BUILT_IN.fullmatch(column)


def read_metrics(path: Path) -> pd.DataFrame:
    """Its columns of numbers, by step. A line that was cut short is left out."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if None not in row.values() and row["step"]]
        table = pd.DataFrame([[float(row[name] or "nan") for name in USED] for row in rows], columns=USED, dtype=float)
    except FileNotFoundError:
        raise BadInput(f"{path} is missing") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, csv.Error):
        raise BadInput(f"{path} is not a table of distq's columns in UTF-8, with commas and decimal points") from None
    for name in (name for name in (rows[0] if rows else ()) if name and name not in USED):
        with suppress(ValueError):  # a column of remarks, from a spreadsheet
            table[name] = [float(row[name] or "nan") for row in rows]
    table = table.drop_duplicates().set_index("step").sort_index()
    if table.index.has_duplicates:
        raise BadInput(f"{path} has rows that disagree about step {table.index[table.index.duplicated()][0]:,.0f}")
    return table


def check_whole(metrics: pd.DataFrame, path: Path, config: dict[str, Any], result: dict[str, Any]) -> None:
    """Raise unless the table has all that a finished run wrote before its last step, and agrees with its score."""
    evaluations, envs = metrics["eval/return"].dropna(), config["env"]["num_envs"]
    for what, section, present in [("row", "log", metrics.index), ("evaluation", "eval", evaluations.index)]:
        if every := config[section]["every"]:
            due = np.ceil(np.arange(every, result["steps"], every) / envs) * envs  # the clock moves by `envs`
            if len(missing := np.setdiff1d(due[due < result["steps"]], present)):
                raise BadInput(f"{path} lacks the {what} at step {missing[0]:,.0f}")
    score = result["eval_return_mean"]
    replayed = config["eval"]["episodes"] == "auto"  # the closing evaluation is then larger than the curve's
    if not replayed and not isclose(evaluations.get(result["steps"], score), score, rel_tol=1e-3):
        raise BadInput(f"{path} does not end with the score in result.json")
