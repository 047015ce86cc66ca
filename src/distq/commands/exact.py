"""`distq-exact`: return distributions on a finite MDP, by dynamic programming."""

from math import isclose
from pathlib import Path
from typing import Any

from distq.commands import application
from distq.commands.refusals import refusing
from distq.config.compose import Request
from distq.config.invocation import shown
from distq.errors import BadInput

USUAL_ALPHA = 0.1


def main() -> None:
    with refusing():
        application.main(run, "exact")


def run(request: Request, folder: Path) -> None:
    _answer(dict(request.config), folder)
    print(f"Folder: {shown(folder)}")


def _answer(config: dict[str, Any], folder: Path) -> None:
    # PyTorch is slow to import, and --help does not need it.
    from distq.config.preflight import Preflight
    from distq.evaluation.exact_answers import whose_fixed_point
    from distq.exact import output, theory_figures
    from distq.exact.solver import Limits, Operator, expected, true_returns
    from distq.settings import parse_section
    from distq.storage.folder import RunFolder

    stored = RunFolder(folder).config()
    if (stored and "exact" not in stored) or RunFolder(folder).has_training() or any(folder.glob("*/result.json")):
        raise BadInput(f"{shown(folder)} holds a training run. Use another name.")
    limits = parse_section(Limits, config.pop("exact", {}), "exact")
    if limits.theory:
        print("Figures:", *(path.name for path in theory_figures.draw_all(folder)))
        return
    if config["env"].get("finite_horizon") or config["env"].get("action_mask") is True:
        raise BadInput("distq-exact solves the table `P`, which knows no env.finite_horizon and no env.action_mask")
    config["env"] = config["env"] | {"action_mask": False}
    checked = Preflight(local=False, training=False).check(config)
    operator = Operator.of(checked.settings, checked.spaces)
    solution = operator.solve(limits.iterations, limits.tolerance)
    RunFolder(folder).write_config(checked.settings.dump() | {"exact": limits.model_dump()})
    output.write_distributions(folder, operator, solution, checked.spaces)
    output.write_convergence(folder, operator, solution)
    if solution.converged:
        print(f"Converged in {solution.iterations} iterations.")
    else:
        print(
            f"Did not converge in {solution.iterations} iterations (exact.iterations). The files hold the last iterate."
        )
    if owner := whose_fixed_point(operator.head):
        print(f"This fixed point is {owner}.")
    value, true = solution.start_mean(operator.mdp), expected(operator.mdp, solution.policy)
    print(f"Mean return from the start: {value:.6g}")
    if true.converged and not isclose(value, true.start_mean(operator.mdp), rel_tol=1e-3, abs_tol=1e-6):
        print(f"That is this head's answer. The policy's true mean is {true.start_mean(operator.mdp):.6g}.")
    if fine := true_returns(operator.mdp, solution.policy):
        alpha, z = getattr(checked.settings.policy, "alpha", USUAL_ALPHA), fine.at_start(operator.mdp)
        output.write_risk(folder, z, alpha)
        print(f"The policy's true CVaR at α = {alpha:g}, the mean of that worst share of returns: {z.cvar(alpha):.3g}")
    if bias := operator.clipping_bias(solution):
        print(f"The support clips the targets, which changes that mean by {bias:+.3g}. Widen it, or use support=auto.")
