"""The look that all figures share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullLocator

if TYPE_CHECKING:  # a report draws, and does not wait for PyTorch
    from distq.maths.distribution import Distribution

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes and markers do that in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#999999")
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))
MARKERS = "os^DvPXp*"
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8,
    "figure.labelsize": 8,
    "figure.titlesize": 9,
    "font.size": 8,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "pdf.fonttype": 42,  # journals reject Type 3 fonts
    "text.parse_math": False,  # a $ in a user's text stays a $
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}
COLUMN, PAGE, NARROWEST = 3.3, 6.75, 1.6  # inches: a paper's column, its two columns, and a panel
LETTER, LINE = 0.062, 0.17  # inches that a character and a line of a legend take


@contextmanager
def panels(
    path: Path, count: int = 1, width: float | None = None, height: float | None = None, columns: int | None = None
) -> Iterator[list[Axes]]:
    """Yield a grid of axes, and save it as PNG and PDF. It has its printed size, so fonts are not rescaled.

    `width` is in inches, by default a column for one panel and a page for more. `height` is that of a row.
    """
    width = width or (COLUMN if count == 1 else PAGE)
    if columns is None:
        most = max(1, min(int(width / NARROWEST), 4 if count % 4 == 0 else 3))
        columns = ceil(count / ceil(count / most))
    rows = ceil(count / columns)
    with rc_context(STYLE):
        figure = Figure(figsize=(width, (height or 2.3) * rows), layout="constrained")
        grid = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
        yield grid
        for axes in grid:
            lines = axes.get_title().splitlines()
            axes.set_title("\n".join(fill(line, int(0.9 * width / columns / LETTER)) for line in lines))
        figure.savefig(path.with_name(f"{path.name}.png"), dpi=170)
        figure.set_layout_engine("none")  # laying out is the slow part, and once is enough
        figure.savefig(path.with_name(f"{path.name}.pdf"), metadata={"CreationDate": None})


def look(index: int) -> dict[str, Any]:
    """Return the colour, dashes and marker of the line with this index."""
    return {"color": COLOURS[index % len(COLOURS)], "ls": DASHES[index % len(DASHES)], "marker": MARKERS[index % 9]}


def finish(grid: list[Axes], title: str, xlabel: str, ylabel: str) -> None:
    """Give the figure its title, its outer axes their labels, and all panels one legend below them."""
    figure: Any = grid[0].figure
    width, height = figure.get_size_inches()
    letters = int(width / LETTER)
    if title:
        figure.suptitle(fill(title, int(0.8 * letters)))
    columns = figure.axes[0].get_subplotspec().get_gridspec().ncols
    xlabel = fill(xlabel, max(10, letters // columns - 4))
    for index, axes in enumerate(grid):
        axes.set(xlabel=xlabel if index + columns >= len(grid) else "", ylabel="" if index % columns else ylabel)
    entries = {label: handle for axes in grid for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if labels := [fill(label, letters - 10) for label in entries]:
        across = max(1, min(len(labels), letters // (max(map(len, labels)) + 8)))
        figure.legend(entries.values(), labels, loc="outside lower center", ncols=across)
        height += LINE * ceil(sum(1 + label.count("\n") for label in labels) / across)
    figure.set_size_inches(width, height + LINE * bool(title))


def draw_cdf(axes: Axes, z: "Distribution", label: str, **style: Any) -> None:
    atoms, probs = (part.numpy() for part in z.sorted())
    axes.step(np.r_[atoms[0], atoms], np.r_[0, probs.cumsum()], where="post", label=label, **style)


def log_axis(axes: Axes, ticks: Sequence[float], label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
