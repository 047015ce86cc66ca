"""The metric over two swept keys."""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from distq.reports.canvas import Style, finish, panels
from distq.reports.comparison import Comparison, ordering
from distq.reports.facets import Facets, facets
from distq.reports.naming import HEAD_KEYS, distinct, needed_keys, number
from distq.reports.records import Variant
from distq.reports.words import V_MAX, V_MIN, Words, minus

MOST_PAIRS = 3
FULL_ENOUGH = 0.75  # of a map's cells


def usual_pairs(comparison: Comparison) -> list[tuple[str, str]]:
    """Those whose maps are nearly full. The keys with the most values come first."""
    counts = {
        key: len({one.values[key] for one in comparison.settings if key in one.values}) for key in comparison.agent_keys
    }
    keys = sorted((key for key in counts if counts[key] > 1), key=lambda key: (key == "head", -counts[key]))
    for bound, other in [(V_MAX, V_MIN), (V_MIN, V_MAX)]:
        if {bound, other} <= {*keys} and _stands_for_support(comparison.settings, bound):
            keys.remove(other)
    pairs = [(across, up) for across, up in combinations(keys, 2) if _is_full(comparison, across, up)]
    # A map of other keys has the heads already. With many settings, more maps would be more than a page can show.
    pairs = [pair for pair in pairs if "head" not in pair] or pairs
    return pairs[: MOST_PAIRS if len(comparison.settings) <= 40 else 1]


def heat_map(comparison: Comparison, path: Path, style: Style, across: str, up: str) -> str | None:
    """Other swept keys pick the panel, so that no cell averages over settings."""
    words, found = style.words, _facets(comparison, style.words, across, up)
    scored = [one for panel in found.panels for one in panel.settings if one.finished]
    if not scored:
        return None
    labels = [words.key("support" if _stands_for_support(scored, key) else key) for key in (across, up)]
    with panels(path, len(found.panels), style, columns=min(len(found.panels), 1 if style.width else 2)) as grid:
        for axes, (title, group) in zip(grid, found.panels, strict=True):
            means = [one.scores.mean() for one in scored if one.task == group[0].task] or [0]
            image = _draw(axes, words, group, across, up, Normalize(min(means), max(means)))
            axes.figure.colorbar(image, ax=axes, label=words.metric(comparison.metric))
            axes.set_title(title)
        finish(grid, found.title, *labels)
    note = found.note
    if any(map(_is_clipped, scored)):
        note += " Hatched: the support clips enough to bias the values."
    if any(len(one.finished) < len(one.seeds) for one in comparison.settings):
        note += " A fraction counts the seeds that have finished."
    return f"{words.metric(comparison.metric)}, as the mean over seeds.{note}"


def _place(one: Variant, key: str) -> tuple[int, Any]:
    """A head that ignores the key gets a row or a column of its own, after the key's values."""
    return ordering(one.values[key]) if key in one.values else (3, one.values["head"] * key.startswith(HEAD_KEYS))


def _facets(comparison: Comparison, words: Words, across: str, up: str) -> Facets:
    shown = [one for one in comparison.settings if across in one.values or up in one.values]
    needed: set[str] = set()
    for ranking in comparison.rankings:
        rivals = [one.values | {key: _place(one, key) for key in (across, up)} for one in ranking if one in shown]
        needed.update(needed_keys(rivals, comparison.agent_keys, [across, up]))
    return facets(comparison, words, shown, [key for key in comparison.agent_keys if key in needed])


def _is_full(comparison: Comparison, across: str, up: str) -> bool:
    groups = [panel.settings for panel in _facets(comparison, Words(), across, up).panels]
    sides = [[len({_place(one, key) for one in group}) for key in (across, up)] for group in groups]
    return max(map(min, sides)) > 1 and sum(map(len, groups)) >= FULL_ENOUGH * np.prod(sides, 1).sum()


def _stands_for_support(settings: list[Variant], key: str) -> bool:
    """Whether it is a bound from which the other follows."""
    values = [one.values for one in settings]
    return key in (V_MIN, V_MAX) and distinct(values, [key]) == distinct(values, [V_MIN, V_MAX])


def _is_clipped(one: Variant) -> bool:
    return one.advice is not None and one.advice["problem"] == "clipped"


def _draw(axes: Axes, words: Words, group: list[Variant], across: str, up: str, scale: Normalize) -> Any:
    xs, ys = (sorted({_place(one, key) for one in group}) for key in (across, up))
    means = np.full((len(ys), len(xs)), np.nan)
    for one in group:
        x, y = xs.index(_place(one, across)), ys.index(_place(one, up))
        means[y, x] = one.scores.mean() if one.finished else np.nan
        if _is_clipped(one):
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, hatch="///", ec="#D55E00", lw=0))
        short = f"\n{len(one.finished)}/{len(one.seeds)}" if len(one.finished) < len(one.seeds) else ""
        if max(len(xs), len(ys)) <= 7:
            plate = {"fc": "white", "alpha": 0.85, "lw": 0, "boxstyle": "round,pad=0.15"}
            axes.text(x, y, (minus(number(means[y, x])) + short).strip(), ha="center", va="center", size=7, bbox=plate)
    for axis, key, places in [(axes.xaxis, across, xs), (axes.yaxis, up, ys)]:
        names = {_place(one, key): _tick(words, one, key, _stands_for_support(group, key)) for one in group}
        shown = range(0, len(places), 1 + len(places) // 9)
        axis.set_ticks(shown, [names[places[index]] for index in shown])
    if sum(len(label.get_text()) + 2 for label in axes.get_xticklabels()) > 32:
        axes.tick_params("x", labelrotation=40)
    return axes.imshow(means, cmap="viridis", norm=scale, origin="lower", aspect="auto")


def _tick(words: Words, one: Variant, key: str, as_support: bool) -> str:
    if key not in one.values:
        return words.value("head", one.values["head"]) if key.startswith(HEAD_KEYS) else "none"
    return words.bounds(one.values) if as_support else words.value(key, one.values[key])
