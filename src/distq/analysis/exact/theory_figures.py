"""The figures of `experiment=theory`."""

from pathlib import Path

import numpy as np

from distq.analysis.exact import theory
from distq.analysis.plotting import COLOURS, log_axis, panels
from distq.maths.distribution import midpoints

GAMMA = 0.8
COUNTS = [3, 5, 11, 21, 51, 101, 201]


def draw_all(folder: Path) -> list[Path]:
    for draw in (contraction, control, projections, regression):
        draw(folder / draw.__name__)
    return sorted(folder.glob("*.png"))


def contraction(path: Path) -> None:
    with panels(path, 2) as (shrinking, kl):
        for (label, distances), rate in zip(theory.contraction(GAMMA).items(), (GAMMA, GAMMA**0.5, GAMMA), strict=True):
            (line,) = shrinking.plot(distances, "o-", ms=3, label=label)
            shrinking.plot(distances[0] * rate ** np.arange(len(distances)), "--", color=line.get_color(), lw=0.8)
        shrinking.set_title(f"Evaluation contracts (γ = {GAMMA})\ndashed: the bound, γ a step, or √γ for Cramér")
        for label, distances in theory.kl_does_not_shrink(GAMMA).items():
            kl.plot(distances, "o-", ms=3, label=label)
        kl.set_title("It need not shrink KL")
        for axes in (shrinking, kl):
            axes.set(xlabel="updates", ylabel="largest distance between two Zs", ylim=(0, None))
            axes.legend()


def control(path: Path) -> None:
    epsilons = np.linspace(0.02, 0.45, 12)
    before, after = zip(*map(theory.control_expands, epsilons.tolist()), strict=True)
    with panels(path) as (axes,):
        axes.plot(epsilons, before, "o-", ms=3, label="before: 2ε")
        axes.plot(epsilons, after, "o-", ms=3, label="after one greedy update: 1")
        axes.set(title="Control is no contraction", xlabel="ε", ylabel="largest W1 to Z*", ylim=(0, 1.1))
        axes.legend(loc="lower right")


def projections(path: Path) -> None:
    distances, mean_errors = theory.projection_errors(COUNTS)
    colours = dict(zip(mean_errors, COLOURS, strict=False))
    with panels(path, 2) as grid:
        for axes, errors, label in zip(
            grid, (distances, mean_errors), ("W1 to the truth", "error of the mean"), strict=True
        ):
            for name, values in errors.items():
                axes.plot(COUNTS, values, "o-", ms=3, color=colours[name], label=name, alpha=0.85)
            axes.set(title="Fixed points, where Z is uniform on [0, 2]", ylabel=label)
            log_axis(axes, COUNTS, "atoms")
            axes.legend()
        grid[0].set_yscale("log")
        grid[0].yaxis.set_major_formatter("{x:g}")


def regression(path: Path) -> None:
    quantiles = -np.log1p(-midpoints(5).numpy())
    cases = [
        ("SGD on |X − θ| finds the median", theory.find_median(), [np.log(2)]),
        ("The quantile loss finds midpoint quantiles", theory.find_quantiles(0), quantiles),
        ("κ = 1 biases them", theory.find_quantiles(1), quantiles),
    ]
    with panels(path, 3) as grid:
        for axes, (title, thetas, true) in zip(grid, cases, strict=True):
            axes.plot(thetas, lw=1)
            axes.hlines(true, 0, len(thetas), COLOURS[: len(true)], "--", lw=0.8)
            axes.set(title=title, xlabel="steps", ylabel="θ (dashed: true, for exponential X)", ylim=(0, 2.6))
