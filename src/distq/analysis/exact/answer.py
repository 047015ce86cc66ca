"""What `distq-exact` finds for one config."""

from math import isclose
from pathlib import Path

from distq.analysis.exact import output
from distq.analysis.exact.risk import Shortfall, least_shortfall
from distq.analysis.exact.solver import Limits, Operator, expected, finite_mdp, true_returns, whose_fixed_point
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.policies.cvar import CVaR
from distq.settings import Settings

USUAL_ALPHA = 0.1


def answer(settings: Settings, spaces: Spaces, limits: Limits, folder: Path) -> list[str]:
    """Solve the MDP, write the files, and return the lines to print."""
    alpha = getattr(settings.policy, "alpha", USUAL_ALPHA)
    if not settings.policy.has_threshold:
        return _fixed_point(Operator.of(settings, spaces), spaces, limits, alpha, folder)
    if not isinstance(settings.policy, CVaR) or settings.policy.mean_weight:
        raise ConfigError("of the policies with a threshold, distq-exact solves cvar with no mean_weight", "policy")
    if (shortfall := least_shortfall(finite_mdp(settings, spaces))) is None:
        raise ConfigError("the returns have no bound, or settle too slowly. Lower it", "agent.gamma")
    output.write_risk(folder, alpha, None, shortfall)
    return [_best_cvar_line(shortfall, alpha)]


def _fixed_point(operator: Operator, spaces: Spaces, limits: Limits, alpha: float, folder: Path) -> list[str]:
    mdp, solution = operator.mdp, operator.solve(limits.iterations, limits.tolerance)
    output.write_distributions(folder, operator, solution, spaces)
    output.write_convergence(folder, operator, solution)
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
        output.write_risk(folder, alpha, z, shortfall)
        meaning = "the mean of that worst share of returns"
        lines.append(f"The policy's true CVaR at α = {alpha:g}, {meaning}: {z.cvar(alpha):.3g}")
        if shortfall:
            lines.append(_best_cvar_line(shortfall, alpha))
    return lines


def _best_cvar_line(shortfall: Shortfall, alpha: float) -> str:
    cvar, threshold = shortfall.best_cvar(alpha)
    return f"The best CVaR of any policy at α = {alpha:g}: {cvar:.5g}, from a first threshold of {threshold:.5g}"
