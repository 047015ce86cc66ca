"""The DataFrame with a row for each run, from which all of a report follows."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distq.analysis.evaluation import intervals
from distq.analysis.naming import distinguishing_keys, ordering
from distq.analysis.reports.folders import StoredRun, find_runs
from distq.errors import ConfigError
from distq.storage import provenance
from distq.storage.folder import BUILT_IN
from distq.storage.identity import UNRECORDED, as_run, fingerprint, setting
from distq.storage.job import Commands

SCORE = "score"
CALIBRATION = [
    *("bias", "start_bias", "tail_bias", "coverage_50", "coverage_90", "crps", "relative_crps", "uncertainty"),
    *("wasserstein", "floor", "to_fixed_point"),
]
RESERVED = {  # the other columns of a report's tables
    *("seed", "status", "folder", "seeds", "seeds_planned", "seeds_failed", "mean", "ci_low", "ci_high", "iqm"),
    *("worst", "auc_low", "auc_high", "gap", "gap_low", "gap_high", "verdict", "advice", "metric", "label"),
}
# The columns that only a report sees: the `StoredRun`, its setting's keys as a dict, and their fingerprint.
RUN, KEYS, SETTING = "_run", "_keys", "_setting"


def results(*folders: str | Path) -> pd.DataFrame:
    """Return a row for each run under these folders: the keys that vary, `seed`, `score`, other metrics and keys."""
    runs = read_runs(folders, warnings.warn)
    return public_columns(runs, _distinguishing(runs))


def curves(*folders: str | Path) -> pd.DataFrame:
    """Return the rows of every run's `metrics.csv`, each with its run's keys, `seed` and `folder`."""
    runs = read_runs(folders, warnings.warn)
    columns = list(dict.fromkeys([*_distinguishing(runs), "env", "head", "seed", "folder"]))
    tables = {row: run.metrics.reset_index() for row, run in runs[RUN].items() if run.metrics is not None}
    metrics = pd.concat(tables or {0: pd.DataFrame(columns=["step"])}).droplevel(1).astype({"step": int})
    metrics = metrics.rename(columns={name: f"metric/{name}" for name in columns})
    return runs[columns].join(metrics, how="inner").reset_index(drop=True)


def public_columns(runs: pd.DataFrame, first: Sequence[str]) -> pd.DataFrame:
    shown = [name for name in runs if not name.startswith("_") and not name.endswith("._target_")]
    return runs[list(dict.fromkeys([*first, *shown]))]


def metric_columns(runs: pd.DataFrame) -> list[str]:
    return list(runs.loc[:, SCORE:"folder"])[:-1]


def swept_keys(runs: pd.DataFrame) -> list[str]:
    return [key for run in runs[RUN] for key in run.result.get("swept", ())]


def typed_keys(runs: pd.DataFrame) -> set[str]:
    """Return the keys that the runs' commands have set. Folders of formats 1 and 2 remember none."""
    records = filter(None, (Commands.read(run.path) for run in runs[RUN]))
    return {key for record in records for command in record.commands for key in command if "." in key}


def read_runs(folders: Sequence[str | Path], note: Callable[[str], None], ignore_edits: bool = False) -> pd.DataFrame:
    """Return a row for each seed of each setting. `note` is told of each run that is left out or read only in part."""
    rows: dict[tuple[str, int], dict[str, Any]] = {}
    started: dict[str, dict[str, Any]] = {}
    # The runs that have come furthest are first. So a copy yields to them, and a run that has not started, which has
    # only its config, joins the other seeds of that config.
    for run in sorted(_stored_runs(folders, note), key=lambda run: (not run.is_finished, -run.result["steps"])):
        planned = setting(run.config)
        if run.result["steps"]:
            started[fingerprint(planned)] = _setting_as_run(run, ignore_edits)
        keys, seed = started.get(fingerprint(planned), planned), run.config["seed"]
        if twin := rows.get((fingerprint(keys), seed)):
            note(f"Left out: {run.path} has the same setting and seed as {twin['folder']}")
            continue
        row = {"seed": seed, "status": run.result["status"], "folder": str(run.path)}
        rows[fingerprint(keys), seed] = row | {RUN: run, KEYS: keys, SETTING: fingerprint(keys)}
    runs = pd.DataFrame(rows.values())
    metrics = pd.DataFrame(map(_metrics, runs[RUN], runs[KEYS]))
    runs = pd.concat([runs[["seed", "status"]], metrics, runs.iloc[:, 2:], pd.DataFrame(list(runs[KEYS]))], axis=1)
    order = _distinguishing(runs)
    places = [[*(ordering(row[KEYS].get(key)) for key in order), row["seed"]] for row in rows.values()]
    return runs.iloc[sorted(runs.index, key=places.__getitem__)].reset_index(drop=True)


def _stored_runs(folders: Sequence[str | Path], note: Callable[[str], None]) -> list[StoredRun]:
    if not folders:
        raise ConfigError("give the folder of a sweep or a run")
    runs, errors = [], []
    visited: set[Path] = set()
    for folder in (Path(folder).expanduser() for folder in folders):
        if not folder.is_dir():
            raise ConfigError(f"{folder} is not a folder")
        for path in find_runs(folder, visited, note):
            try:
                runs.append(StoredRun(path, note))
            except (ConfigError, OSError) as error:
                errors.append(str(error))
                note(f"Left out: {error}")
    if not runs:
        raise ConfigError(errors[0] if errors else f"there are no distq runs under {', '.join(map(str, folders))}")
    return runs


def _setting_as_run(run: StoredRun, ignore_edits: bool) -> dict[str, Any]:
    config = as_run(run.config, run.result)
    unrecorded = {part: UNRECORDED for part, names in provenance.named_in(run.config).items() if names}
    return setting(config | {"code": {} if ignore_edits else unrecorded | config["code"]})


def _metrics(run: StoredRun, keys: dict[str, Any]) -> dict[str, float]:
    """Return one number for each metric. The last are those that the user's code has logged."""
    metrics = dict.fromkeys([SCORE, "sd", "cvar_10", "cvar_alpha", "auc", "clipped", *CALIBRATION, "seconds"], np.nan)
    if not run.is_finished:
        return metrics
    episodes, curve = np.array(run.result.get("eval_scores", ()), float), run.curve("eval/return")
    metrics |= {
        SCORE: run.result["eval_return_mean"],
        "sd": intervals.deviation(episodes),
        "cvar_10": intervals.cvar(episodes, 0.1).value,
        "cvar_alpha": intervals.cvar(episodes, keys.get("policy.alpha", 0)).value,
        "auc": np.average(curve, weights=np.diff(curve.index, prepend=0)) if len(curve) else np.nan,
        "clipped": run.final("support/clipped"),
        **{name: run.result["evaluation"].get(f"calibration/{name}", np.nan) for name in CALIBRATION},
        "seconds": run.result["seconds"],
    }
    if estimate := run.result.get("estimate"):  # from a log, with no episodes played
        metrics["cvar_10"] = estimate.get("cvar_10", np.nan)
        metrics["cvar_alpha"] = estimate.get("cvar", np.nan) if "policy.alpha" in keys else np.nan
        if estimate["unsound"]:
            metrics[SCORE] = metrics["auc"] = np.nan
    for name in (name for name in run.columns if not BUILT_IN.fullmatch(name)):
        is_taken = name in {*metrics, *keys, *RESERVED} or name.startswith("_")
        metrics[f"metric/{name}" if is_taken else name] = run.final(name)
    return metrics


def _distinguishing(runs: pd.DataFrame) -> list[str]:
    return distinguishing_keys(list(runs.drop_duplicates(SETTING)[KEYS]), swept_keys(runs))
