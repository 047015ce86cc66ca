"""Each setting's learned Z beside the returns that followed, and beside the exact Z where there is one."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from distq.reports.canvas import COLOURS, PAGE, Style, finish, panels
from distq.reports.comparison import Comparison, grouped, ordering
from distq.reports.facets import facets, task_title
from distq.reports.records import Variant
from distq.reports.words import ATOMS, V_MAX, V_MIN

MOST_ROWS, NARROWEST = 8, 0.75  # of a table of panels, and a panel's inches
MOST_PANELS = 24
LEVELS = np.linspace(0, 1, 401)


def distributions(comparison: Comparison, path: Path, style: Style) -> str | None:
    shown = [one for one in comparison.settings if _quantiles(one, "learned") is not None]
    if not shown:
        return None
    shown.sort(key=lambda one: ordering(one.values.get(V_MAX)))
    words, others = style.words, [key for key in comparison.agent_keys if key != ATOMS]
    counts = sorted({one.values.get(ATOMS, 0) for one in shown})
    rows = grouped(shown, lambda one: words.setting(one.values, others))
    is_table = len(comparison.rankings) == 1 and len(counts) > 1 and len(shown) >= 0.75 * len(rows) * len(counts)
    note, xlabel, ylabel = "", "Discounted return", "Cumulative probability"
    if is_table and len(rows) <= MOST_ROWS and len(counts) * NARROWEST <= (style.width or PAGE):
        with panels(path, len(rows) * len(counts), style, len(counts), 1.3 if len(rows) > 1 else 2) as grid:
            table = np.reshape(np.array(grid), (len(rows), -1))
            for line, row in zip(table, rows, strict=True):
                limits = _limits(row)
                for one in row:
                    _draw(line[counts.index(one.values.get(ATOMS, 0))], one, limits)
            for axes, count in zip(table[0], counts, strict=True):
                axes.set_title(words.setting({ATOMS: count}, [ATOMS]))
            finish(grid, task_title(comparison, words, shown[0]), xlabel, "")
            grid[0].figure.supylabel(ylabel)
            for line, row in zip(table, rows, strict=True):
                name = "\n".join(words.phrases(row[0].values, others)) + "\n(biased Z)" * row[0].biases_z
                line[0].set_ylabel(name, size=7)
                for axes in line[1:]:
                    axes.tick_params(labelleft=False)
    else:
        found = facets(comparison, words, shown, comparison.agent_keys, MOST_PANELS)
        with panels(path, len(found.panels), style, height=1.9) as grid:
            for axes, (title, group) in zip(grid, found.panels, strict=True):
                _draw(axes, group[0], _limits(group))
                axes.set_title(title + " (biased Z)" * group[0].biases_z)
            finish(grid, found.title, xlabel, ylabel)
        note = found.note
    places = {record.distributions.get("states") for one in shown for record in one.finished}
    states = "the start states" if "visited" not in places else "the states that the closing episodes visited"
    if {"start", "visited"} <= places:
        states += " (the start states, where there is an exact Z or no observed return)"
    return (
        f"The learned Z beside the returns that followed, pooled over seeds and {states}. "
        f"A coarse grid shows as stairs, and clipping as a jump at a bound.{note}"
    )


def _quantiles(one: Variant, name: str) -> np.ndarray | None:
    """At `LEVELS`, of all seeds together."""
    values = [value for record in one.finished for value in record.distributions.get(name, ())]
    return np.quantile(values, LEVELS, method="inverted_cdf") if values else None


def _limits(settings: list[Variant]) -> tuple[float, float]:
    """All but the outermost hundredth of each distribution."""
    found = [_quantiles(one, name) for one in settings for name in ("learned", "observed", "exact")]
    low, high = (pick(each[index] for each in found if each is not None) for pick, index in [(min, 4), (max, -5)])
    margin = 0.06 * (high - low) or 0.05 * abs(high) or 1
    return low - margin, high + margin


def _draw(axes: Axes, one: Variant, limits: tuple[float, float]) -> None:
    def stairs(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.r_[min(limits[0], quantiles[0]), quantiles, max(limits[1], quantiles[-1])], np.r_[0, LEVELS, 1]

    if (observed := _quantiles(one, "observed")) is not None:
        axes.fill_between(*stairs(observed), step="post", fc="#D5D5D5", ec="#8A8A8A", lw=0.5, label="Observed returns")
    if (learned := _quantiles(one, "learned")) is not None:
        axes.step(*stairs(learned), where="post", color=COLOURS[0], lw=1.4, label="Learned Z")
    if (exact := _quantiles(one, "exact")) is not None:
        axes.step(*stairs(exact), where="post", color="black", ls="--", lw=0.9, label="Exact Z")
    for bound in (one.values.get(V_MIN), one.values.get(V_MAX)):
        if bound is not None and limits[0] <= bound <= limits[1]:
            axes.axvline(bound, color=COLOURS[1], ls=":", lw=1, label="Bound of the support")
    axes.set(xlim=limits, ylim=(0, 1.04), yticks=[0, 0.5, 1])
    axes.xaxis.set_major_locator(MaxNLocator(4))
