"""A comparison's line plots: learning curves, and score and error against the number of atoms.

Like every figure's function, each returns its caption, or None if there is nothing to draw.
"""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import EngFormatter, MaxNLocator

from distq.reports import published, statistics
from distq.reports.canvas import Style, finish, log_axis, look, panels
from distq.reports.comparison import Comparison
from distq.reports.facets import Facets, line_facets
from distq.reports.records import Record, Variant
from distq.reports.words import ATOMS, Words

MOST_FAINT_LINES = 12  # single seeds in a panel, beyond which they would hide the means


def learning_curves(comparison: Comparison, path: Path, style: Style) -> str | None:
    started = [one for one in comparison.settings if any(map(_has_curve, one.seeds.values()))]
    if not started:
        return None
    records = [record for one in started for record in one.seeds.values()]
    column = "eval/return" if any(len(record.evaluations) > 1 for record in records) else "train/return"
    if any(comparison.metric in record.columns for record in records):
        column = comparison.metric
    found, inner = line_facets(comparison, style.words, started, comparison.agent_keys)
    names, looks = _lines(style.words, started, inner)
    with panels(path, len(found.panels), style) as grid:
        for axes, (title, group) in zip(grid, found.panels, strict=True):
            faint = sum(len(one.seeds) for one in group) <= MOST_FAINT_LINES
            for one in group:
                curves = [_curve(record, column) for record in one.seeds.values()]
                _draw_seeds(axes, curves, names[one], looks[names[one]], faint)
                if column == "eval/return" and (theirs := published.curve(one.config)) is not None:
                    colour, name = looks[names[one]]["color"], style.words.setting(one.values, ["head"])
                    axes.fill_between(*theirs[["step", "min", "max"]].T.to_numpy(), color=colour, alpha=0.12, lw=0)
                    axes.plot(theirs["step"], theirs["mean"], "x:", color=colour, label=f"nnabla-rl's {name}, 3 runs")
            axes.set_title(title)
            axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
        _share_scales(grid, found)
        finish(grid, found.title, "Environment steps", style.words.metric(column))
    return f"Learning curves: the mean over seeds, and its 95% band, cut to the scores seen.{found.note}"


def score_against_atoms(comparison: Comparison, path: Path, style: Style) -> str | None:
    label = style.words.metric(comparison.metric)
    note = _against_atoms(comparison, path, style, label, lambda one: one.scores)
    return None if note is None else f"{label} against the number of atoms, with 95% intervals.{note}"


def error_against_atoms(comparison: Comparison, path: Path, style: Style) -> str | None:
    if any(len(one.figure("wasserstein")) for one in comparison.settings):
        name, meaning = "wasserstein", "Thin lines: the error of the exact fixed point, which training tends to."
    else:
        name, meaning = "crps", "It is the CRPS against the observed returns, and lower is better."
    note = _against_atoms(
        comparison, path, style, style.words.metric(name), lambda one: one.figure(name), lambda one: one.figure("floor")
    )
    return None if note is None else f"The learned distribution's error against the number of atoms. {meaning}{note}"


def _lines(words: Words, settings: list[Variant], keys: list[str]) -> tuple[dict[Variant, str], dict[str, Any]]:
    """Each setting's name in the legend, and each name's look, which is the same in all panels."""
    names = {one: words.setting(one.values, keys) or words.setting(one.values, ["head"]) for one in settings}
    return names, {name: look(index) for index, name in enumerate(dict.fromkeys(names.values()))}


def _share_scales(grid: list[Axes], found: Facets) -> None:
    first_of_task: dict[Hashable, Axes] = {}
    for axes, panel in zip(grid, found.panels, strict=True):
        if (first := first_of_task.setdefault(panel.settings[0].task, axes)) is not axes:
            axes.sharey(first)
    for axes in first_of_task.values():
        axes.autoscale()


def _has_curve(record: Record) -> bool:
    return record.metrics is not None and not record.metrics.empty


def _curve(record: Record, column: str) -> pd.Series:
    return record.evaluations if column == "eval/return" else record.series(column)


def _draw_seeds(axes: Axes, curves: list[pd.Series], label: str, line: dict[str, Any], faint: bool) -> None:
    if faint:
        lines = [np.c_[curve.index, curve] for curve in curves if len(curve)]
        axes.add_collection(LineCollection(lines, colors=line["color"], linewidths=0.4, alpha=0.3))
    seeds = pd.concat(curves, axis=1).sort_index()
    mean = seeds.mean(axis=1)
    half = statistics.margin(seeds.std(axis=1).to_numpy(), seeds.count(axis=1).to_numpy())
    low, high = np.clip([mean - half, mean + half], seeds.min(axis=None), seeds.max(axis=None))
    axes.fill_between(mean.index, low, high, color=line["color"], alpha=0.1, lw=0)
    axes.plot(mean.index, mean, label=label, lw=1.3, ms=3, markevery=1 + len(mean) // 8, **line)


def _against_atoms(
    comparison: Comparison,
    path: Path,
    style: Style,
    label: str,
    measure: Callable[[Variant], np.ndarray],
    floor: Callable[[Variant], np.ndarray] | None = None,
) -> str | None:
    measured = [one for one in comparison.settings if len(measure(one))]
    counts = sorted({one.values[ATOMS] for one in measured if ATOMS in one.values})
    if ATOMS not in comparison.agent_keys or len(counts) < 2:
        return None
    found, inner = line_facets(comparison, style.words, measured, [k for k in comparison.agent_keys if k != ATOMS])
    names, looks = _lines(style.words, measured, inner)
    with panels(path, len(found.panels), style) as grid:
        for axes, panel in zip(grid, found.panels, strict=True):
            lines = panel.settings_by(inner)
            for index, line in enumerate(lines):
                name, own = names[line[0]], looks[names[line[0]]]
                mean, low, high = np.transpose([statistics.mean(measure(one)) for one in line])
                if ATOMS not in line[0].values:
                    axes.axhline(mean[0], label=name, lw=1, **own | {"marker": ""})
                    continue
                # Side by side, so that intervals do not hide each other.
                x = np.array([one.values[ATOMS] for one in line]) * 1.035 ** (index - (len(lines) - 1) / 2)
                axes.errorbar(x, mean, (high - low) / 2, ms=3.5, lw=1.2, elinewidth=0.5, label=name, **own)
                if floor is not None:
                    axes.plot(x, [statistics.mean(floor(one)).value for one in line], color=own["color"], lw=0.5)
            log_axis(axes, counts, "")
            axes.set_title(panel.title)
        _share_scales(grid, found)
        for axes in grid if floor else ():
            axes.set_ylim(bottom=0)
        finish(grid, found.title, style.words.key(ATOMS), label)
    return found.note
