"""The mean score against the worst tenth of the episodes' scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from distq.reports import statistics
from distq.reports.canvas import Style, finish, look, panels
from distq.reports.comparison import Comparison
from distq.reports.facets import facets
from distq.reports.naming import distinct
from distq.reports.records import SCORE

MOST_NAMES = 9
AXES = "Worst tenth of scores (higher is safer)", "Mean score"


def risk(comparison: Comparison, path: Path, style: Style) -> str | None:
    shown = [one for one in comparison.settings if len(one.figure("cvar_10"))]
    if not shown:
        return None
    keys = sorted(comparison.agent_keys, key=lambda key: (not key.startswith("policy"), "num_atoms" in key))
    while distinct([one.values for one in shown], keys) > MOST_NAMES:
        keys.pop()
    names = {one: style.words.setting(one.values, keys) for one in shown}
    order, found = list(dict.fromkeys(names.values())), facets(comparison, style.words, shown, [])
    with panels(path, len(found.panels), style) as grid:
        for axes, (title, group) in zip(grid, found.panels, strict=True):
            for one in group:
                tail, mean = (statistics.mean(one.figure(name)) for name in ("cvar_10", SCORE))
                draw_point(axes, tail, mean, names[one], order.index(names[one]))
            axes.set_title(title)
        finish(grid, found.title, *AXES)
    pooled = " Settings that differ only in other keys share a mark." if len(keys) < len(comparison.agent_keys) else ""
    return f"Each setting's mean against its risk, with 95% intervals over seeds. Up and right is better.{pooled}"


def draw_point(axes: Axes, tail: Sequence[float], mean: Sequence[float], label: str, index: int) -> None:
    """Each of the two is a value, and the ends of its interval."""
    style: dict[str, Any] = look(index) | {"ls": "none"}
    x_error, y_error = (np.nan_to_num(high - low) / 2 for _, low, high in (tail, mean))
    axes.errorbar(tail[0], mean[0], y_error, x_error, ms=5, mfc="none", elinewidth=0.5, label=label, **style)
