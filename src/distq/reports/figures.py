"""A comparison's line plots: learning curves, and score and error against the number of atoms."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import EngFormatter

from distq.reports import published, statistics
from distq.reports.canvas import COLOURS, legend_below, log_axis, panels
from distq.reports.comparison import Comparison, grouped
from distq.reports.naming import describe
from distq.reports.records import Record, Variant

ATOMS = "head.num_atoms"
MOST_LINES, MOST_PANELS = 6, 12


def facets(comparison: Comparison, keys: Sequence[str], settings: Sequence[Variant]) -> list[tuple[str, list[Variant]]]:
    """A title and its settings, for each ranking and each value of `keys`."""
    groups = grouped(settings, lambda one: (one.task, one.config["steps"], *map(one.values.get, keys)))
    details = [describe(group[0].config, keys) if keys else "" for group in groups]
    return [
        (f"{comparison.title(group[0])}\n{fill(detail, 52)}".strip(), group)
        for group, detail in zip(groups, details, strict=True)
    ]


def _uncrowded(comparison: Comparison, keys: list[str], settings: list[Variant]) -> tuple[list[str], list[str]]:
    """Split `keys` into those that pick a panel and those that pick a line in it."""
    for cut in range(len(keys)):
        crowds = [
            {describe(one.config, keys[cut:]) for one in group} for _, group in facets(comparison, keys[:cut], settings)
        ]
        if max(map(len, crowds)) <= (MOST_LINES if cut < len(keys) - 1 else len(COLOURS)):
            return keys[:cut], keys[cut:]
    return keys, []


def limited(
    comparison: Comparison, found: list[tuple[str, list[Variant]]]
) -> tuple[list[tuple[str, list[Variant]]], str]:
    """Every ranking gets a panel. Beyond that, those with the highest means are kept."""
    most = max(MOST_PANELS, len(comparison.rankings))
    if len(found) <= most:
        return found, ""
    gaps = [
        max((comparison.standings[one][0].value for one in group if one.finished), default=-np.inf)
        for _, group in found
    ]
    kept = sorted(np.argsort(np.negative(gaps), kind="stable")[:most])
    return [found[index] for index in kept], f" These are the {most} panels of {len(found)} with the best settings."


def learning_curves(comparison: Comparison, path: Path) -> str | None:
    """Returns the caption, or None if there is nothing to draw. So do the others."""
    started = [one for one in comparison.settings if any(map(_has_curve, one.seeds.values()))]
    if not started:
        return None
    outer, inner = _uncrowded(comparison, comparison.agent_keys, started)
    found, note = limited(comparison, facets(comparison, outer, started))
    colours = {
        label: COLOURS[n % 8] for n, label in enumerate(dict.fromkeys(describe(one.config, inner) for one in started))
    }
    with panels(path, len(found)) as grid:
        first_of_task: dict[Hashable, Axes] = {}
        for axes, (title, group) in zip(grid, found, strict=True):
            records = [record for one in group for record in one.seeds.values()]
            evaluated = any(len(record.evaluations) > 1 for record in records)
            for one in group:
                curves = [
                    record.evaluations if evaluated else record.series("train/return") for record in one.seeds.values()
                ]
                colour = colours[describe(one.config, inner)]
                _draw_seeds(axes, curves, comparison.label(one, without=outer), colour)
                if evaluated and (theirs := published.curve(one.config)) is not None:
                    axes.fill_between(
                        theirs["step"], theirs["min"], theirs["max"], color=colour, alpha=0.12, lw=0, hatch="//"
                    )
                    name = f"nnabla-rl {one.config['head']['name']}, range of 3 runs"
                    axes.plot(theirs["step"], theirs["mean"], "s--", color=colour, lw=1, ms=3, label=name)
            axes.set(
                title=title, xlabel="environment steps", ylabel=f"{'evaluation' if evaluated else 'training'} return"
            )
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            legend_below(axes)
            if (first := first_of_task.setdefault(group[0].task, axes)) is not axes:
                axes.sharey(first)
        for axes in first_of_task.values():
            axes.autoscale()
    return f"Learning curves: the mean over seeds, its 95% band (cut to the scores seen), and each seed faintly.{note}"


def _has_curve(record: Record) -> bool:
    return record.metrics is not None and not record.metrics.empty


def _draw_seeds(axes: Axes, curves: list[pd.Series], label: str, colour: str) -> None:
    lines = [np.c_[curve.index, curve] for curve in curves if len(curve)]
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.5, alpha=0.3))
    seeds = pd.concat(curves, axis=1).sort_index()
    mean = seeds.mean(axis=1)
    half = statistics.margin(seeds.std(axis=1).to_numpy(), seeds.count(axis=1).to_numpy())
    low, high = np.clip([mean - half, mean + half], seeds.min(axis=None), seeds.max(axis=None))
    axes.fill_between(mean.index, low, high, color=colour, alpha=0.13, lw=0)
    axes.plot(mean.index, mean, color=colour, label=label, lw=1.6, marker="o" if len(mean) < 4 else "", ms=3)


def score_against_atoms(comparison: Comparison, path: Path) -> str | None:
    note = _against_atoms(comparison, path, "final score", lambda one: one.scores)
    return None if note is None else f"Final score against the number of atoms, with 95% intervals.{note}"


def error_against_atoms(comparison: Comparison, path: Path) -> str | None:
    if any(len(one.calibration("wasserstein")) for one in comparison.settings):
        name, label = "wasserstein", "Wasserstein distance to the true Z"
        meaning = "Dashed: the error of the exact projected fixed point, which is what training tends to."
    else:
        name, label = "crps", "CRPS against observed returns"
        meaning = "There is no floor, since the exact answer is known only on a finite MDP."
    note = _against_atoms(
        comparison, path, label, lambda one: one.calibration(name), lambda one: one.calibration("floor")
    )
    return None if note is None else f"The learned distribution's error against the number of atoms. {meaning}{note}"


def _against_atoms(
    comparison: Comparison,
    path: Path,
    label: str,
    measure: Callable[[Variant], np.ndarray],
    floor: Callable[[Variant], np.ndarray] | None = None,
) -> str | None:
    measured = [one for one in comparison.settings if len(measure(one))]
    counts = sorted({one.values[ATOMS] for one in measured if ATOMS in one.values})
    if ATOMS not in comparison.agent_keys or len(counts) < 2:
        return None
    outer, inner = _uncrowded(comparison, [key for key in comparison.agent_keys if key != ATOMS], measured)
    found, note = limited(comparison, facets(comparison, outer, measured))
    with panels(path, len(found)) as grid:
        for axes, (title, group) in zip(grid, found, strict=True):
            lines = grouped(group, lambda one: describe(one.config, inner))
            for index, line in enumerate(lines):
                name, colour = describe(line[0].config, inner), COLOURS[index % 8]
                mean, low, high = np.transpose([statistics.mean(measure(one)) for one in line])
                if ATOMS not in line[0].values:
                    axes.axhline(mean[0], color=colour, ls=":", label=name)
                    continue
                # Side by side, so that intervals do not hide each other.
                x = np.array([one.values[ATOMS] for one in line]) * 1.025 ** (index - (len(lines) - 1) / 2)
                axes.errorbar(x, mean, (high - low) / 2, color=colour, marker="o", ms=4, elinewidth=0.7, label=name)
                if floor is not None:
                    axes.plot(x, [statistics.mean(floor(one)).value for one in line], "--", color=colour, lw=1)
            log_axis(axes, counts, "atoms")
            axes.set(title=title, ylabel=label, ylim=(0, 1.05 * axes.dataLim.ymax or 1) if floor else None)
            legend_below(axes)
    return note
