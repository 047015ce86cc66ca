"""Drawing a comparison's charts and distributions. Each function returns its caption, or None if it drew nothing."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from distq.analysis.naming import ordering
from distq.analysis.plotting import COLOURS, PAGE, finish, log_axis, look, panels
from distq.analysis.reports.charts import LEVELS, Chart, quantiles, shared_title, split
from distq.analysis.reports.comparison import Comparison, ReportOptions, Setting, group
from distq.analysis.reports.frames import RUN
from distq.analysis.reports.labels import ATOMS, V_MAX, V_MIN

OPTIONAL_COLUMNS = {"low", "high", "x_low", "x_high", "lowest", "highest", "detail", "task"}
MOST_DISTRIBUTIONS, MOST_ROWS, NARROWEST = 24, 8, 0.75  # panels; rows of a table of panels, and a panel's inches
XLABEL, YLABEL = "Discounted return", "Cumulative probability"


def draw_chart(chart: Chart, path: Path, options: ReportOptions) -> str | None:
    if not chart.panels:
        return None
    points = pd.concat([table.assign(panel=index) for index, (_, table) in enumerate(chart.panels)])
    points = points.reindex(columns=list({*points} | OPTIONAL_COLUMNS))
    names = list(points["series"].unique())
    with panels(path, len(chart.panels), options.width, options.height) as grid:
        for (panel, name), line in points.groupby(["panel", "series"], sort=False):
            index = names.index(name)
            shift = 1.035 ** (index - (len(names) - 1) / 2) if chart.log_x else 1  # so that no interval hides another
            _draw_series(grid[panel], chart, line.assign(x=line["x"] * shift), name, index)
        for axes, (title, _) in zip(grid, chart.panels, strict=True):
            axes.set_title(title)
            if chart.log_x:
                log_axis(axes, sorted(points["x"].unique()), "")
            elif points["x"].max() >= 1000 and chart.style == "band":
                axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4, steps=[1, 2, 5]))
        for _, task in points.groupby("task"):
            _share_scale([grid[panel] for panel in task["panel"].unique()], task)
        finish(grid, chart.title, chart.xlabel, chart.ylabel)
    return chart.caption


def _draw_series(axes: Axes, chart: Chart, line: pd.DataFrame, name: str, index: int) -> None:
    style: dict[str, Any] = look(index) | {"label": name, "lw": 1.3, "ms": 3.5}
    main = line[line["detail"].isna()].drop_duplicates(["x", "y"])  # several settings may bring one published curve
    if chart.style == "band":
        axes.fill_between(main["x"], main["low"], main["high"], color=style["color"], alpha=0.15, lw=0)
        axes.plot(main["x"], main["y"], markevery=1 + len(main) // 8, **style)
    else:
        style |= {"ls": "none", "mfc": "none", "ms": 5} if chart.style == "points" else {}
        errors = [(main[high] - main[low]).fillna(0) / 2 for low, high in [("low", "high"), ("x_low", "x_high")]]
        axes.errorbar(main["x"], main["y"], *errors, elinewidth=0.5, **style)
    for _, detail in line.groupby("detail"):
        axes.plot(detail["x"], detail["y"], color=style["color"], lw=0.5, alpha=0.6)


def _share_scale(grid: list[Axes], points: pd.DataFrame) -> None:
    """Give one task's panels one scale. Curves get the range of their seeds, which a band may run out of."""
    limits = np.array([axes.get_ylim() for axes in grid])
    low, high = limits.min(), limits.max()
    if points["lowest"].notna().any():
        seen = points[["lowest", "highest", "y"]]
        margin = 0.15 * (seen.max(axis=None) - seen.min(axis=None)) or np.inf
        low, high = max(low, seen.min(axis=None) - margin), min(high, seen.max(axis=None) + margin)
    for axes in grid:
        axes.set_ylim(low, high)


def draw_distributions(comparison: Comparison, path: Path) -> str | None:
    """Draw a panel for each setting. Where they fill a table, its columns are the atom counts."""
    shown = [setting for setting in comparison.settings if len(quantiles(setting, "learned"))]
    if not shown:
        return None
    options, others = comparison.options, [key for key in comparison.varied if key != ATOMS]
    counts, rows = sorted({setting.keys.get(ATOMS, 0) for setting in shown}), group(shown, *others)
    rows.sort(key=lambda row: ordering(row[0].keys.get(V_MAX)))
    is_table = len(comparison.tasks) == 1 and len(shown) >= 0.75 * len(rows) * len(counts)
    note = ""
    if is_table and len(rows) <= MOST_ROWS and 1 < len(counts) <= (options.width or PAGE) / NARROWEST:
        _draw_table(comparison, path, rows, counts, others)
    else:
        parts, note = split(comparison, shown, comparison.varied, MOST_DISTRIBUTIONS)
        with panels(path, len(parts), options.width, options.height or 1.9) as grid:
            for axes, (title, settings) in zip(grid, parts, strict=True):
                _draw_distribution(axes, settings[0], settings)
                axes.set_title(f"{title} (biased Z)" if settings[0].biases_z else title)
            finish(grid, shared_title(comparison), XLABEL, YLABEL)
    places = {run.distributions.get("states") for setting in shown for run in setting.scored[RUN]}
    states = "the start states" if "visited" not in places else "the states that the closing episodes visited"
    if {"start", "visited"} <= places:
        states += " (the start states, where there is an exact Z or no observed return)"
    return (
        f"The learned Z beside the returns that followed, pooled over seeds and {states}. "
        f"A coarse grid shows as stairs, and clipping as a jump at a bound.{note}"
    )


def _draw_table(
    comparison: Comparison, path: Path, rows: list[list[Setting]], counts: list[int], keys: list[str]
) -> None:
    """Plot the distributions with a column for each of the atom `counts`. The other varied `keys` label the rows."""
    options, labels = comparison.options, comparison.labels
    height = options.height or (1.3 if len(rows) > 1 else 2)
    with panels(path, len(rows) * len(counts), options.width, height, len(counts)) as grid:
        table = np.reshape(np.array(grid), (len(rows), -1))
        for line, row in zip(table, rows, strict=True):
            for setting in row:
                _draw_distribution(line[counts.index(setting.keys.get(ATOMS, 0))], setting, row)
        for axes, count in zip(table[0], counts, strict=True):
            axes.set_title(labels.setting({ATOMS: count}, [ATOMS]))
        finish(grid, shared_title(comparison), XLABEL, "")
        grid[0].figure.supylabel(YLABEL)
        for line, (first, *_) in zip(table, rows, strict=True):
            name = "\n".join(labels.phrases(first.keys, keys))
            line[0].set_ylabel(f"{name}\n(biased Z)" if first.biases_z else name, size=7)


def _draw_distribution(axes: Axes, setting: Setting, neighbours: list[Setting]) -> None:
    """Plot a setting's CDFs, on an axis that spans all but the outer 1% of the `neighbours`' distributions."""
    names = ("learned", "observed", "exact")
    inner = np.concatenate([quantiles(other, name)[4:-4] for other in neighbours for name in names])
    margin = 0.06 * np.ptp(inner) or 0.05 * abs(inner[0]) or 1
    low, high = inner.min() - margin, inner.max() + margin
    learned, observed, exact = (quantiles(setting, name) for name in names)

    def stairs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.r_[min(low, values[0]), values, max(high, values[-1])], np.r_[0, LEVELS, 1]

    if len(observed):
        axes.fill_between(*stairs(observed), step="post", fc="#D5D5D5", ec="#8A8A8A", lw=0.5, label="Observed returns")
    axes.step(*stairs(learned), where="post", color=COLOURS[0], lw=1.4, label="Learned Z")
    if len(exact):
        axes.step(*stairs(exact), where="post", color="black", ls="--", lw=0.9, label="Exact Z")
    for bound in (setting.keys.get(V_MIN), setting.keys.get(V_MAX)):
        if bound is not None and low <= bound <= high:
            axes.axvline(bound, color=COLOURS[1], ls=":", lw=1, label="Bound of the support")
    axes.set(xlim=(low, high), ylim=(0, 1.04), yticks=[0, 0.5, 1])
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
