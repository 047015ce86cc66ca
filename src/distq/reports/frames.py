"""Runs and settings as DataFrames."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distq.errors import BadInput
from distq.reports import statistics
from distq.reports.comparison import Comparison
from distq.reports.naming import text
from distq.reports.records import CALIBRATION, SCORE, Variant, gather

IDENTIFYING = ("env", "head")  # keys that a table of curves has even if they do not vary


def results(*folders: str | Path) -> pd.DataFrame:
    """A row for each run under these folders: the keys that vary, `seed`, `score`, other figures and other keys."""
    return runs_table(_read(folders))


def curves(*folders: str | Path) -> pd.DataFrame:
    """The rows of every run's `metrics.csv`, one under another, each with its run's keys, `seed` and `folder`."""
    comparison = _read(folders)
    keys, tables = dict.fromkeys([*comparison.keys, *IDENTIFYING]), []
    for one in comparison.settings:
        for seed, record in sorted(one.seeds.items()):
            if record.metrics is not None:
                own = {key: one.values.get(key) for key in keys} | {"seed": seed, "folder": str(record.path)}
                metrics = record.metrics.reset_index().astype({"step": int})
                metrics = metrics.rename(columns={name: f"metric/{name}" for name in own})
                tables.append(pd.concat([pd.DataFrame(own, metrics.index), metrics], axis=1))
    if not tables:
        return pd.DataFrame(columns=[*keys, "seed", "folder", "step"])
    return pd.concat(tables, ignore_index=True).infer_objects()


def runs_table(comparison: Comparison) -> pd.DataFrame:
    rows = []
    for one in comparison.settings:
        keys = {key: value for key, value in one.values.items() if not key.endswith("._target_")}
        for seed, record in sorted(one.seeds.items()):
            row = {key: one.values.get(key) for key in comparison.keys} | {"seed": seed, "status": record.status}
            rows.append(row | {SCORE: np.nan} | record.figures | {"folder": str(record.path)} | keys)
    return pd.DataFrame(rows)


def summary_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each setting, in the order of `ranked`."""
    table = pd.DataFrame([_summary_row(comparison, one) for one in ranked(comparison)])
    return table.drop(columns=[name for name in CALIBRATION if table[name].isna().all()])


def ranked(comparison: Comparison) -> list[Variant]:
    """Ranking by ranking, from the best mean down."""
    return [one for ranking in comparison.rankings for one in sorted(ranking, key=comparison.merit, reverse=True)]


def _summary_row(comparison: Comparison, one: Variant) -> dict[str, Any]:
    def mean(name: str) -> statistics.Estimate:
        """Over all its seeds or none, since a mean over some would pass for the setting's."""
        return statistics.mean(np.array([record.figures.get(name, np.nan) for record in done]))

    done, advice = one.finished, one.advice
    gap = comparison.standings[one].gap if done else statistics.Estimate()
    row = {
        **{key: text(one.values[key]) if key in one.values else "" for key in comparison.keys},
        **({} if comparison.metric == SCORE else {"metric": comparison.metric}),
        "seeds": len(done),
        "seeds_planned": len(one.seeds),
        "seeds_failed": sum(record.status == "failed" for record in one.seeds.values()),
        **dict(zip(("mean", "ci_low", "ci_high"), statistics.mean(one.scores), strict=True)),
        "iqm": statistics.iqm(one.scores) if done else np.nan,
        "worst": (min if comparison.sign > 0 else max)(one.scores, default=np.nan),
        **{name: mean(name).value for name in ("sd", "cvar_10")},
        **dict(zip(("auc", "auc_low", "auc_high"), mean("auc"), strict=True)),
        **dict(zip(("gap", "gap_low", "gap_high"), gap, strict=True)),
        "verdict": comparison.verdict(one),
        "clipped": mean("clipped").value,
        **{name: statistics.mean(one.figure(name)).value for name in CALIBRATION},
        "seconds": mean("seconds").value,
        "steps": one.config["steps"],
        "advice": advice["overrides"] if advice else "",
    }
    added = dict.fromkeys(name for record in done for name in record.figures if name not in (*row, SCORE))
    return row | {name: mean(name).value for name in added}


def _read(folders: tuple[str | Path, ...]) -> Comparison:
    if not folders:
        raise BadInput("give the folder of a sweep or a run")
    settings, notes = gather([Path(folder).expanduser() for folder in folders])
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return Comparison(settings)
