"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullLocator
from matplotlib.transforms import ScaledTranslation

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.size": 9,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a user's text stays a $
}
PANEL = 4.4, 3.5  # inches
LEGEND_WIDTH = 72  # characters that fit under a panel


@contextmanager
def panels(path: Path, count: int = 1, columns: int = 3) -> Iterator[list[Axes]]:
    """A grid of axes, which is saved as PNG and PDF afterwards."""
    rows = ceil(count / columns)
    columns = ceil(count / rows)
    with rc_context(STYLE):
        figure = Figure(figsize=(PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
        yield [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
        figure.savefig(path.with_name(f"{path.name}.png"), dpi=130)
        figure.set_layout_engine("none")  # laying out is the slow part, and once is enough
        figure.savefig(path.with_name(f"{path.name}.pdf"), metadata={"CreationDate": None})


def legend_below(axes: Axes) -> None:
    """Where it covers no data, in as many columns as fit."""
    longest = max(map(len, axes.get_legend_handles_labels()[1]))
    under_label = axes.transAxes + ScaledTranslation(0, -0.4, axes.figure.dpi_scale_trans)
    columns = max(1, LEGEND_WIDTH // (longest + 8))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=under_label, ncols=columns)


def log_axis(axes: Axes, ticks: list[int], label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, map(str, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
