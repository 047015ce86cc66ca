"""Final scores over two swept keys."""

from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from distq.reports.canvas import panels
from distq.reports.comparison import Comparison, ordering
from distq.reports.figures import facets, limited
from distq.reports.naming import needed_keys, number, text
from distq.reports.records import Variant

MOST_PAIRS = 3


def usual_pairs(comparison: Comparison) -> list[tuple[str, str]]:
    """The keys with the most values come first."""
    counts = {key: len({one.values.get(key) for one in comparison.settings} - {None}) for key in comparison.agent_keys}
    keys = sorted((key for key in counts if counts[key] > 1), key=lambda key: -counts[key])
    values = [one.values for one in comparison.settings]
    # Two keys that move together, as bounds that are swept in pairs do, would only fill a diagonal.
    pairs = [(a, b) for a, b in combinations(keys, 2) if needed_keys(values, [b], [a]) or needed_keys(values, [a], [b])]
    # With many settings, a further pair would need more panels than a page can show.
    return pairs[: MOST_PAIRS if len(comparison.settings) <= 40 else 1]


def heat_map(comparison: Comparison, path: Path, across: str, up: str) -> str | None:
    """Other swept keys pick the panel, so that no cell averages over settings. Returns the caption."""
    if not (scored := [one for one in comparison.settings if one.finished]):
        return None
    needed = {
        key
        for ranking in comparison.rankings
        for key in needed_keys([one.values for one in ranking], comparison.agent_keys, [across, up])
    }
    others = [key for key in comparison.agent_keys if key in needed]
    found, note = limited(comparison, facets(comparison, others, comparison.settings))
    with panels(path, len(found)) as grid:
        for axes, (title, group) in zip(grid, found, strict=True):
            means = [one.scores.mean() for one in scored if one.task == group[0].task] or [0]
            _draw(axes, group, across, up, Normalize(min(means), max(means)))
            axes.set_title(title)
    if any(len(one.finished) < len(one.seeds) for one in comparison.settings):
        note += " A fraction counts the seeds that have finished."
    return f"Mean final score by {across} and {up}. Hatched: the support clips enough to bias the values.{note}"


def _draw(axes: Axes, group: list[Variant], across: str, up: str, scale: Normalize) -> None:
    xs, ys = (sorted({one.values.get(key) for one in group}, key=ordering) for key in (across, up))
    means = np.full((len(ys), len(xs)), np.nan)
    for one in group:
        x, y = xs.index(one.values.get(across)), ys.index(one.values.get(up))
        means[y, x] = one.scores.mean() if one.finished else np.nan
        clipped = one.advice is not None and one.advice["problem"] == "clipped"
        if clipped:
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, hatch="///", ec="#D55E00", lw=0))
        short = f"\n{len(one.finished)}/{len(one.seeds)}" if len(one.finished) < len(one.seeds) else ""
        if len(xs) <= 10:
            plate = {"fc": "white", "alpha": 0.85, "lw": 0, "boxstyle": "round,pad=0.2"}
            words = number(means[y, x]) + short + ("\nclipped" if clipped and len(ys) < 7 else "")
            axes.text(x, y, words.strip(), ha="center", va="center", size=7.5, bbox=plate)
    image = axes.imshow(means, cmap="viridis", norm=scale, origin="lower", aspect="auto")
    axes.figure.colorbar(image, ax=axes, label="mean final score")
    for axis, key, values in [(axes.xaxis, across, xs), (axes.yaxis, up, ys)]:
        shown = range(0, len(values), 1 + len(values) // 11)
        axis.set_ticks(shown, ["n/a" if values[index] is None else text(values[index]) for index in shown])
        axis.set_label_text(key)
