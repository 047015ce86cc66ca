"""The metric over two varied keys."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from distq.analysis.evaluation.intervals import minus, number
from distq.analysis.naming import distinct, needed_keys, ordering
from distq.analysis.plotting import finish, panels
from distq.analysis.reports.charts import Panel, shared_title, split
from distq.analysis.reports.comparison import Comparison, Setting, group, keys_of
from distq.analysis.reports.labels import V_MAX, V_MIN, Labels

FULL_ENOUGH = 0.75  # of a map's cells


def usual_pairs(comparison: Comparison) -> list[tuple[str, str]]:
    """Return the pairs of keys whose maps are nearly full. The keys with the most values come first."""
    settings = comparison.settings
    counts = {key: len({keys[key] for keys in keys_of(settings) if key in keys}) for key in comparison.varied}
    keys = sorted((key for key in counts if counts[key] > 1), key=lambda key: (key == "head", -counts[key]))
    pairs = []
    for pair in combinations(needed_keys(keys_of(settings), keys), 2):
        maps = [panel.settings for panel in _split(comparison, pair)[0]]
        sides = np.array([[len(group(cells, key)) for key in pair] for cells in maps])
        if sides.min(1).max() > 1 and sum(map(len, maps)) >= FULL_ENOUGH * sides.prod(1).sum():
            pairs.append(pair)
    # A map of other keys has the heads already. With many settings, more maps would be more than a page can show.
    return ([pair for pair in pairs if "head" not in pair] or pairs)[: 3 if len(settings) <= 40 else 1]


def draw_heat_map(comparison: Comparison, path: Path, pair: tuple[str, str]) -> str | None:
    """Plot the metric over `pair`. The other varied keys pick the panel, so no cell averages over settings."""
    labels, options, (maps, note) = comparison.labels, comparison.options, _split(comparison, pair)
    scored = [setting for panel in maps for setting in panel.settings if setting.results]
    if not scored:
        return None
    with panels(path, len(maps), options.width, options.height, min(len(maps), 1 if options.width else 2)) as grid:
        for axes, (title, cells) in zip(grid, maps, strict=True):
            means = [setting.scores.mean() for setting in scored if setting.task == cells[0].task] or [0]
            image = _draw(axes, labels, cells, pair, Normalize(min(means), max(means)))
            axes.figure.colorbar(image, ax=axes, label=labels.metric(comparison.metric))
            axes.set_title(title)
        names = [labels.key("support" if _stands_for_support(scored, key) else key) for key in pair]
        finish(grid, shared_title(comparison), *names)
    if any(map(_is_clipped, scored)):
        note += " Hatched: the support clips enough to bias the values."
    if any(len(setting.scores) < len(setting.runs) for setting in comparison.settings):
        note += " A fraction counts the seeds that have finished."
    return f"{labels.metric(comparison.metric)}, as the mean over seeds.{note}"


def _split(comparison: Comparison, pair: tuple[str, str]) -> tuple[list[Panel], str]:
    shown = [setting for setting in comparison.settings if {*pair} & setting.keys.keys()]
    keys: list[str] = []
    for task in group(shown, by="task"):
        cells = [setting.keys | {key: _tick(comparison.labels, setting, key) for key in pair} for setting in task]
        keys += needed_keys(cells, comparison.varied, [*pair, *keys])
    return split(comparison, shown, keys)


def _stands_for_support(settings: list[Setting], key: str) -> bool:
    """Return whether it is a bound from which the other follows."""
    return key in (V_MIN, V_MAX) and distinct(keys_of(settings), [key]) == distinct(keys_of(settings), [V_MIN, V_MAX])


def _is_clipped(setting: Setting) -> bool:
    return setting.advice is not None and setting.advice["problem"] == "clipped"


def _tick(labels: Labels, setting: Setting, key: str, as_support: bool = False) -> str:
    if key not in setting.keys:  # the option that ignores the key gets a row or a column of its own
        section = key.partition(".")[0]
        owner = section if section in setting.keys else "head"
        return labels.value(owner, setting.keys[owner])
    return labels.bounds(setting.keys) if as_support else labels.value(key, setting.keys[key])


def _draw(axes: Axes, labels: Labels, cells: list[Setting], pair: tuple[str, str], scale: Normalize) -> Any:
    places = []
    for axis, key in zip((axes.xaxis, axes.yaxis), pair, strict=True):
        in_order = sorted(cells, key=lambda setting, key=key: ordering(setting.keys.get(key)))  # type: ignore[misc]
        ticks = {setting: _tick(labels, setting, key, _stands_for_support(cells, key)) for setting in in_order}
        names = list(dict.fromkeys(ticks.values()))
        every = 1 + len(names) // 9
        axis.set_ticks(range(len(names))[::every], names[::every])
        places.append([names.index(ticks[setting]) for setting in cells])
    means = np.full((max(places[1]) + 1, max(places[0]) + 1), np.nan)
    for setting, x, y in zip(cells, *places, strict=True):
        means[y, x] = setting.mean().value
        if _is_clipped(setting):
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, hatch="///", ec="#D55E00", lw=0))
        if max(means.shape) <= 7:
            seeds = f"\n{len(setting.scores)}/{len(setting.runs)}" if len(setting.scores) < len(setting.runs) else ""
            plate = {"fc": "white", "alpha": 0.85, "lw": 0, "boxstyle": "round,pad=0.15"}
            axes.text(x, y, (minus(number(means[y, x])) + seeds).strip(), ha="center", va="center", size=7, bbox=plate)
    if sum(len(label.get_text()) + 2 for label in axes.get_xticklabels()) > 32:
        axes.tick_params("x", labelrotation=40)
    return axes.imshow(means, cmap="viridis", norm=scale, origin="lower", aspect="auto")
