from itertools import product

import numpy as np
import pytest
import torch
from support.running import checked, command, rows

from distq.analysis.exact.risk import least_shortfall, played_returns
from distq.analysis.exact.solver import finite_mdp

BETS = ",".join(
    f"[[{{reward:1{to}}}],[{{probability:0.5,reward:4{to}}},{{probability:0.5,reward:-1{to}}}]]"
    for to in [*(f",to:{state}" for state in range(1, 10)), ""]
)


def mdp(overrides):
    launch = checked(overrides)
    return finite_mdp(launch.settings, launch.spaces)


@pytest.mark.parametrize(
    ("overrides", "alpha", "best"),
    [
        ("env=catch_up", 0.5, (2.5, 10)),
        ("env=stakes", 0.25, (1.75, 4)),
        ("env=trades", 0.1, (5295, 9000)),
        (f"env=finite agent.gamma=1 env.states=[{BETS}]", 0.75, (12.103, 19)),
    ],
)
def test_the_best_cvar_and_its_first_threshold(overrides, alpha, best):
    assert least_shortfall(mdp(overrides)).best_cvar(alpha) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("alpha", [0.1, 0.3, 0.6, 1])
def test_it_is_the_best_of_all_policies_that_remember_their_luck(alpha):
    """Three discounted rounds have seven histories, so 128 such policies can all be tried."""
    best = -np.inf
    for policy in product([1, 4], repeat=7):
        returns, probs = [], []
        for wins in product([0, 1], repeat=3):
            stakes = policy[0], policy[1 + wins[0]], policy[3 + 2 * wins[0] + wins[1]]
            returns.append(sum(0.8**step * stakes[step] * (2 * wins[step] - 1) for step in range(3)))
            probs.append(0.75 ** sum(wins) * 0.25 ** (3 - sum(wins)))
        shortfalls = np.subtract.outer(returns, returns).clip(min=0) @ probs
        best = max(best, (returns - shortfalls / alpha).max())
    task = mdp("env=stakes env.kwargs.rounds=3 env.kwargs.stakes=[1,4] agent.gamma=0.8")
    assert least_shortfall(task).best_cvar(alpha)[0] == pytest.approx(best, abs=0.02)


def test_every_branch_of_an_agents_episodes_is_followed():
    def gambles_when_behind(states, thresholds, rewards):
        thresholds = (thresholds - rewards).nan_to_num(10)
        return (thresholds > 0).long(), thresholds

    returns = played_returns(mdp("env=catch_up"), gambles_when_behind)
    probs = [float(returns.probs[returns.atoms == value].sum()) for value in torch.tensor([-20.0, 10])]
    assert probs == pytest.approx([0.125, 0.875])


def test_the_command_sets_a_policy_beside_the_best(tmp_path):
    assert "α = 0.1: 0," in command(tmp_path, "exact", "env=catch_up", "name=greedy").text
    half = next(row for row in rows(tmp_path / "outputs/greedy", "cvar.csv") if row["alpha"] == "0.5")
    assert [float(value) for value in half.values()] == pytest.approx([0.5, -2.5, 2.5, 10], abs=0.03)
    assert command(tmp_path, "exact", "env=catch_up", "policy=goal", "policy.goal=3").code == 2
