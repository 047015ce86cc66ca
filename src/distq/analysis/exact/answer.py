"""The lines that `distq-exact` prints for one config, and the files that it writes."""

from itertools import islice
from math import isclose
from pathlib import Path

import numpy as np
import pandas as pd

from distq.analysis.exact.risk import Shortfall, least_shortfall
from distq.analysis.exact.solver import Operator, Solution, expected, finite_mdp, true_returns, whose_fixed_point
from distq.analysis.plotting import draw_cdf, panels
from distq.component import Count, Positive, Section
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.maths.distances import wasserstein
from distq.maths.distribution import Distribution
from distq.policies.cvar import CVaR
from distq.settings import Settings
from distq.storage.files import write_text

USUAL_ALPHA = 0.1
ALPHAS = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0)  # the rows of cvar.csv
MOST_STATES, MOST_ACTIONS = 6, 8  # in the plot


class Limits(Section):
    """The keys of `distq-exact` that training does not have."""

    iterations: Count
    tolerance: Positive
    theory: bool = False


def answer(settings: Settings, spaces: Spaces, limits: Limits, folder: Path) -> list[str]:
    """Solve the MDP, write the files, and return the lines to print."""
    alpha = getattr(settings.policy, "alpha", USUAL_ALPHA)
    if not settings.policy.has_threshold:
        return _fixed_point(Operator.from_settings(settings, spaces), spaces, limits, alpha, folder)
    if not isinstance(settings.policy, CVaR) or settings.policy.mean_weight:
        raise ConfigError("of the policies with a threshold, distq-exact solves cvar with no mean_weight", "policy")
    if (shortfall := least_shortfall(finite_mdp(settings, spaces))) is None:
        raise ConfigError("the returns have no bound, or settle too slowly. Lower it", "agent.gamma")
    _write_risk(folder, alpha, None, shortfall)
    return [_best_cvar_line(shortfall, alpha)]


def _fixed_point(operator: Operator, spaces: Spaces, limits: Limits, alpha: float, folder: Path) -> list[str]:
    mdp, solution = operator.mdp, operator.solve(limits.iterations, limits.tolerance)
    _write_distributions(folder, operator, solution, spaces)
    _write_convergence(folder, operator, solution)
    count = f"{solution.iterations} iterations"
    if solution.converged:
        lines = [f"Converged in {count}."]
    else:
        lines = [f"Did not converge in {count} (exact.iterations). The files hold the last iterate."]
    if owner := whose_fixed_point(operator.head):
        lines.append(f"This fixed point is {owner}.")

    value, true = solution.start_mean(mdp), expected(mdp, solution.policy)
    lines.append(f"Mean return from the start: {value:.6g}")
    if true.converged and not isclose(value, true.start_mean(mdp), rel_tol=1e-3, abs_tol=1e-6):
        lines.append(f"That is this head's answer. The policy's true mean is {true.start_mean(mdp):.6g}.")
    if bias := operator.clipping_bias(solution):
        remedy = "Widen it, or use support=auto"
        lines.append(f"The support clips the targets, which changes that mean by {bias:+.3g}. {remedy}.")

    if returns := true_returns(mdp, solution.policy):
        z, shortfall = returns.at_start(mdp), least_shortfall(mdp)
        _write_risk(folder, alpha, z, shortfall)
        meaning = "the mean of that worst share of returns"
        lines.append(f"The policy's true CVaR at α = {alpha:g}, {meaning}: {z.cvar(alpha):.3g}")
        if shortfall:
            lines.append(_best_cvar_line(shortfall, alpha))
    return lines


def _best_cvar_line(shortfall: Shortfall, alpha: float) -> str:
    cvar, threshold = shortfall.best_cvar(alpha)
    return f"The best CVaR of any policy at α = {alpha:g}: {cvar:.5g}, from a first threshold of {threshold:.5g}"


def _write_distributions(folder: Path, operator: Operator, solution: Solution, spaces: Spaces) -> None:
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
        for axes, plotted in zip(grid, states, strict=True):
            for index in range(min(spaces.actions, MOST_ACTIONS)):
                action_z = Distribution(z.atoms[plotted, index], z.probs[plotted, index])
                draw_cdf(axes, action_z, f"action {index + first_action}, mean {action_z.mean():.3g}")
            xlabel = "discounted return" if operator.head.learns_distribution else "Q (this head has no distribution)"
            title = f"State {plotted + first_state}"
            if plotted == start:
                title += ", a start"
            if not solution.converged:
                title += ", not converged"
            axes.set(title=title, xlabel=xlabel, ylabel="cumulative probability")
            axes.legend()


def _write_risk(folder: Path, alpha: float, z: Distribution | None, shortfall: Shortfall | None) -> None:
    """Write the CVaR of `z` and the best of any policy. Without `z`, the policy is that best one."""
    table = pd.DataFrame({"alpha": sorted({*ALPHAS, alpha})})
    if shortfall is not None:
        table[["best_cvar", "first_threshold"]] = [shortfall.best_cvar(level) for level in table["alpha"]]
    table.insert(1, "cvar", table["best_cvar"] if z is None else [float(z.cvar(level)) for level in table["alpha"]])
    write_text(folder / "cvar.csv", table.to_csv(index=False, float_format="%.6g"))


def _write_convergence(folder: Path, operator: Operator, solution: Solution) -> None:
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
