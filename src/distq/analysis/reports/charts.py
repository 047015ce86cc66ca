"""A comparison's line and point charts, as tables of points. Matplotlib and wandb both draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from distq.analysis.evaluation import intervals
from distq.analysis.naming import needed_keys
from distq.analysis.reports import statistics
from distq.analysis.reports.across_tasks import AcrossTasks, published_curve
from distq.analysis.reports.comparison import VALUE, Comparison, Setting, group, keys_of
from distq.analysis.reports.frames import RUN, SCORE
from distq.analysis.reports.labels import V_MAX, V_MIN

MOST_LINES, MOST_PANELS = 6, 12
LEVELS = np.linspace(0, 1, 401)


class Panel(NamedTuple):
    title: str
    settings: list[Setting]


@dataclass
class Chart:
    """Each of its `panels` has a title and points: `series`, `x`, `y`, and perhaps `low`, `high`, `x_low`, `x_high`.

    Points that have a `detail` belong to a thin line that goes with their series, such as one seed's.
    """

    style: Literal["band", "bars", "points"]
    xlabel: str
    ylabel: str
    caption: str
    title: str = ""
    log_x: bool = False
    panels: list[tuple[str, pd.DataFrame]] = field(default_factory=list)


def split(
    comparison: Comparison, settings: Sequence[Setting], keys: Sequence[str], most: int = MOST_PANELS
) -> tuple[list[Panel], str]:
    """Return a panel for each task and each value of `keys`, and a caption's note if some are left out.

    A setting that ignores a key is in the panels of all its values.
    """
    tasks, panels = group(settings, by="task"), []
    for task in tasks:
        marks = {setting: {(key, setting.keys[key]) for key in keys if key in setting.keys} for setting in task}
        for example, *_ in group(task, *keys):
            if not any(marks[example] < mark for mark in marks.values()):
                lines = [comparison.title(example)] if len(comparison.tasks) > 1 else []
                lines.append(comparison.labels.setting(example.keys, keys))
                members = [setting for setting in task if marks[setting] <= marks[example]]
                panels.append(Panel("\n".join(filter(None, lines)), members))
    if len(panels) <= (most := max(most, len(tasks))):
        return panels, ""
    gaps = [[-comparison.sign * setting.gap.value for setting in panel.settings if setting.results] for panel in panels]
    best = sorted(np.argsort([min(gap, default=np.inf) for gap in gaps], kind="stable")[:most])
    return [panels[index] for index in best], f" These are the {most} panels of {len(panels)} with the best settings."


def shared_title(comparison: Comparison) -> str:
    return comparison.title(comparison.settings[0]) if len(comparison.tasks) == 1 else ""


def learning_curves(comparison: Comparison) -> Chart:
    runs, column = comparison.runs[RUN], "train/return"
    if any(comparison.metric in run.columns for run in runs):
        column = comparison.metric
    elif any(len(run.curve("eval/return")) > 1 for run in runs):
        column = "eval/return"

    def points(line: list[Setting]) -> pd.DataFrame:
        setting = line[0]
        curves = [run.curve(column) for run in (setting.scored if setting.results else setting.runs)[RUN]]
        seeds = pd.concat([curve for curve in curves if len(curve)] or curves, axis=1, ignore_index=True).sort_index()
        seeds = seeds.interpolate("index", limit_area="inside").dropna()  # so that every point is of the same seeds
        means = pd.DataFrame(map(intervals.mean, seeds.to_numpy()), columns=["y", "low", "high"], dtype=float)
        parts = [means.assign(x=seeds.index, lowest=seeds.min(axis=None), highest=seeds.max(axis=None))]
        if comparison.options.seed_lines:
            parts += [pd.DataFrame({"x": seeds.index, "y": seeds[seed], "detail": str(seed)}) for seed in seeds]
        if column == "eval/return" and len(published := published_curve(setting.keys)):
            published = published.rename(columns={"step": "x", "mean": "y", "min": "low", "max": "high"})
            name = comparison.labels.value("head", setting.keys["head"])
            parts.append(published.assign(series=f"nnabla-rl's {name}: lowest to highest of 3 runs"))
        return pd.concat(parts, ignore_index=True)

    caption = "Learning curves: the mean over seeds, with its 95% t interval at each step."
    chart = Chart("band", "Environment steps", comparison.labels.metric(column), caption)
    return with_panels(chart, comparison, comparison.settings, comparison.varied, points)


def against(comparison: Comparison, key: str, column: str = VALUE) -> Chart:
    """Chart a metric against a key whose values are numbers. A setting that ignores the key is a level line."""
    settings = [setting for setting in comparison.settings if setting.scored[column].notna().any()]
    settings = [setting for setting in settings if isinstance(setting.keys.get(key, 0), int | float)]
    values = sorted({setting.keys[key] for setting in settings if key in setting.keys})

    def points(line: list[Setting]) -> pd.DataFrame:
        places = [(x, setting) for setting in line for x in values if setting.keys.get(key, x) == x]
        rows: list[tuple] = [(x, *setting.mean(column), None) for x, setting in places]
        if column == "wasserstein":
            rows += [(x, setting.mean("floor").value, np.nan, np.nan, "floor") for x, setting in places]
        return pd.DataFrame(rows, columns=["x", "y", "low", "high", "detail"]).sort_values("x")

    name = comparison.labels.metric(comparison.metric if column == VALUE else column)
    caption = f"{name} against {comparison.labels.key(key)}: the mean over seeds, with its 95% t interval."
    if column == "wasserstein":
        caption += " Thin lines: the error of the exact fixed point, which training tends to."
    chart = Chart("bars", comparison.labels.key(key), name, caption, log_x=min(values, default=0) > 0)
    # A bound that follows from the other gets a chart too, and neither splits the other's lines.
    bounds = {V_MIN, V_MAX} if key in (V_MIN, V_MAX) else set()
    same = {key} | bounds - {*needed_keys(keys_of(settings), bounds, [key])}
    others = [other for other in comparison.varied if other not in same]
    if len(values) < 2 or others == comparison.varied:
        return chart
    return with_panels(chart, comparison, settings, others, points)


def risk(comparison: Comparison) -> Chart:
    def points(line: list[Setting]) -> pd.DataFrame:
        rows = [(*setting.mean("cvar_10"), *setting.mean(SCORE)) for setting in line]
        return pd.DataFrame(rows, columns=["x", "x_low", "x_high", "y", "low", "high"])

    settings = [setting for setting in comparison.settings if np.isfinite(setting.mean("cvar_10").value)]
    caption = "Each setting's mean against its risk, with 95% t intervals over seeds. Up and right is better."
    chart = Chart("points", "Worst tenth of scores", "Mean score", caption)
    return with_panels(chart, comparison, settings, comparison.varied, points)


def profiles(across: AcrossTasks) -> Chart:
    caption = "Performance profiles: the share of runs above each score, with a pointwise 95% stratified bootstrap."
    chart = Chart("band", "Normalised score τ", "Share of runs above τ", caption)
    best = list(across.scores)[: MOST_LINES + 3]
    if methods := [setting for setting in across.comparison.settings if setting in best]:  # in the curves' colours
        scores = np.concatenate([task for method in methods for task in across.scores[method]])
        thresholds = scores.min() + np.linspace(-0.02, 1.02, 201) * (np.ptp(scores) or 1)
        lines = []
        for method in methods:
            line = pd.DataFrame(statistics.profile(across.scores[method], thresholds), columns=["y", "low", "high"])
            lines.append(line.assign(x=thresholds, series=across.comparison.label(method)))
        chart.panels = [("", pd.concat(lines, ignore_index=True))]
        if len(methods) < len(across.scores):
            chart.caption += f" These are the best {len(methods)} methods."
    return chart


def quantiles(setting: Setting, name: str) -> np.ndarray:
    """Return the `learned`, `observed` or `exact` quantiles of all seeds together at `LEVELS`, if there are any."""
    values = [value for run in setting.scored[RUN] for value in run.distributions.get(name, ())]
    return np.quantile(values, LEVELS, method="inverted_cdf") if values else np.empty(0)


def with_panels(
    chart: Chart,
    comparison: Comparison,
    settings: Sequence[Setting],
    keys: Sequence[str],
    points: Callable[[list[Setting]], pd.DataFrame],
) -> Chart:
    """Give the chart its panels. As many `keys` as fit pick a line within a panel, the head first among them."""
    keys = sorted(keys, key=lambda key: (key == "head", -sum(key in setting.keys for setting in settings)))
    for cut in range(len(keys) + 1):
        panels, note = split(comparison, settings, keys[:cut])
        most = MOST_LINES + 3 if cut + 1 == len(keys) else MOST_LINES
        if all(len(group(panel.settings, *keys[cut:])) <= most for panel in panels):
            break
    for title, members in panels:
        lines = []
        for line in group(members, *keys[cut:]):
            name = comparison.labels.setting(line[0].keys, keys[cut:] or ["head"]) or comparison.label(line[0])
            table = points(line).assign(task=line[0].task)
            lines.append(table.assign(series=table["series"].fillna(name) if "series" in table else name))
        if len(table := pd.concat(lines, ignore_index=True)):
            chart.panels.append((title, table))
    chart.title, chart.caption = shared_title(comparison), chart.caption + note
    return chart
