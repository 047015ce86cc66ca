"""What `distq-exact` writes: the distributions, and how the iteration approached them."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from distq.analysis.exact.risk import Shortfall
from distq.analysis.exact.solver import Operator, Solution
from distq.analysis.plotting import draw_cdf, panels
from distq.envs.spaces import Spaces
from distq.maths.distances import wasserstein
from distq.maths.distribution import Distribution
from distq.storage.files import write_text

MOST_STATES, MOST_ACTIONS = 6, 8  # in the figure
ALPHAS = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0)


def write_distributions(folder: Path, operator: Operator, solution: Solution, spaces: Spaces) -> None:
    z = operator.head.reported(solution.z)
    first_state, first_action = spaces.parts[0].starts[0], spaces.action_starts[0]
    state, action, _ = np.indices(z.atoms.shape).reshape(3, -1)
    columns = {"atom": z.atoms.flatten().numpy(), "probability": z.probs.flatten().numpy()}
    table = pd.DataFrame({"state": state + first_state, "action": action + first_action, **columns})
    write_text(folder / "distribution.csv", table.to_csv(index=False))

    # A start state, and then states that are spread over the rest.
    start, playable = int(operator.mdp.start.argmax()), (z.atoms * z.probs).flatten(1).any(1).nonzero()[:, 0].tolist()
    others = [state for state in playable if state != start]
    states = [start, *others[:: max(1, len(others) // (MOST_STATES - 1))]][:MOST_STATES]
    with panels(folder / "distributions", len(states)) as grid:
        for axes, shown in zip(grid, states, strict=True):
            for index in range(min(spaces.actions, MOST_ACTIONS)):
                action_z = Distribution(z.atoms[shown, index], z.probs[shown, index])
                draw_cdf(axes, action_z, f"action {index + first_action}, mean {action_z.mean():.3g}")
            xlabel = "discounted return" if operator.head.learns_distribution else "Q (this head has no distribution)"
            title = f"State {shown + first_state}"
            if shown == start:
                title += ", a start"
            if not solution.converged:
                title += ", not converged"
            axes.set(title=title, xlabel=xlabel, ylabel="cumulative probability")
            axes.legend()


def write_risk(folder: Path, alpha: float, z: Distribution | None, shortfall: Shortfall | None) -> None:
    """Write the CVaR of `z` and the best of any policy. Without `z`, the policy is that best one."""
    table = pd.DataFrame({"alpha": sorted({*ALPHAS, alpha})})
    if shortfall is not None:
        table[["best_cvar", "first_threshold"]] = [shortfall.best_cvar(level) for level in table["alpha"]]
    table.insert(1, "cvar", table["best_cvar"] if z is None else [float(z.cvar(level)) for level in table["alpha"]])
    write_text(folder / "cvar.csv", table.to_csv(index=False, float_format="%.6g"))


def write_convergence(folder: Path, operator: Operator, solution: Solution) -> None:
    iterates = islice(operator.iterates(), solution.iterations)
    distances = pd.Series([float(wasserstein(*z, *solution.z).max()) for z in iterates], name="wasserstein")
    write_text(folder / "convergence.csv", distances.to_csv(index_label="iteration"))
    with panels(folder / "convergence") as (axes,):
        axes.plot(distances, marker="o" if len(distances) < 40 else "", ms=3)
        axes.locator_params("x", integer=True)
        if distances[distances > 0].min() < distances.max() / 100:
            axes.set_yscale("log", nonpositive="mask")
            axes.yaxis.set_major_formatter("{x:g}")
        title, goal = ("Converged", "fixed point") if solution.converged else ("Did not converge", "last iterate")
        axes.set(
            title=f"{title} in {solution.iterations} iterations", xlabel="iteration", ylabel=f"largest W1 to the {goal}"
        )
