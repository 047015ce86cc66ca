import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.stats import wasserstein_distance
from support.rough import rough
from support.running import checked

from distq import wasserstein
from distq.analysis.exact.mdp import MDP
from distq.analysis.exact.solver import Operator, truth, whose_fixed_point
from distq.heads.quantile import Quantile
from distq.maths.distribution import Distribution, midpoints

UNIFORM = Distribution.equal(2 * midpoints(10_000).double())


def build_operator(overrides):
    launch = checked(overrides)
    return Operator.from_settings(launch.settings, launch.spaces)


def at(z, *place):
    return [part[place] for part in z.full()]


def test_the_coins_categorical_fixed_point_is_the_projected_uniform():
    z = build_operator("env=coin head.num_atoms=5").solve().z
    assert z.probs[0, 0].tolist() == pytest.approx([1 / 8, 1 / 4, 1 / 4, 1 / 4, 1 / 8], abs=1e-6)


def test_the_coins_quantiles_are_within_a_spacing_of_the_uniform():
    assert wasserstein(*build_operator("env=coin head=qr head.num_atoms=200").solve().z, *UNIFORM) < 1.01 / 200


def test_the_risky_route_has_its_three_modes():
    z = build_operator("env=risky head=qr").solve().z
    assert z.atoms[0, 1].tolist() == pytest.approx([-4.5] * 4 + [6.48] * 8 + [9.72] * 8)


@pytest.mark.parametrize(("policy", "route"), [("greedy", 1), ("step_cvar", 0)])
def test_control_follows_the_policy(policy, route):
    assert build_operator(f"env=risky policy={policy}").solve().policy[0].argmax() == route


@pytest.mark.parametrize(
    "overrides", ["env=frozenlake", "env=frozenlake policy=uniform support=symlog", "env=cliffwalking", "env=taxi"]
)
def test_means_agree_with_the_linear_solve_and_control_is_optimal(overrides):
    operator = build_operator(f"support=auto {overrides}")
    solution, table = operator.solve(), gym.make(checked(overrides).settings.env.id).unwrapped.P
    states, actions = operator.mdp.shape
    moves, rewards = np.zeros((states, actions, states)), np.zeros((states, actions))
    for state, action in np.ndindex(states, actions):
        for probability, next_state, reward, ended in table[state][action]:
            moves[state, action, next_state] += 0.95 * probability * (not ended)
            rewards[state, action] += probability * reward
    policy = solution.policy.numpy()
    values = np.linalg.solve(np.eye(states) - (policy[..., None] * moves).sum(1), (policy * rewards).sum(1))
    q = rewards + moves @ values
    assert solution.converged
    np.testing.assert_allclose(solution.z.mean(), q, atol=1e-3)
    assert "uniform" in overrides or np.allclose(q.max(1), values, atol=1e-3)


def test_frozenlake_agrees_with_monte_carlo():
    operator = build_operator("env=frozenlake")
    solution, env, returns = truth(operator.mdp, operator.choose), gym.make("FrozenLake-v1").unwrapped, []
    actions = solution.policy.argmax(-1).tolist()
    env.reset(seed=0)
    for _ in range(2000):
        state, steps, ended = env.reset()[0], 0, False
        while not ended:
            state, reward, ended, *_ = env.step(actions[state])
            steps += 1
        returns.append(reward * 0.95 ** (steps - 1))
    atoms, probs = at(solution.z, 0, actions[0])
    assert wasserstein_distance(atoms, returns, probs) < 0.012


@pytest.mark.parametrize("head", ["c51", "qr"])
@pytest.mark.parametrize(("env", "span"), [("coin", 2), ("risky", 14.22), ("frozenlake", 1)])
def test_the_presets_fixed_points_are_within_2_percent_of_the_truth(env, span, head):
    operator = build_operator(f"env={env} head={head}")
    gaps = wasserstein(*at(operator.solve().z, 0), *at(truth(operator.mdp, operator.choose).z, 0))
    assert gaps.max() < 0.02 * span


def test_it_says_when_it_does_not_converge():
    assert not build_operator("env=coin projection=stochastic").solve(100).converged


def test_the_bias_from_clipping_is_measured():
    operator = build_operator(
        "env=finite env.states=[[[{reward:1,to:0}]]] agent.gamma=0.9 support.v_min=0 support.v_max=4"
    )
    solution = operator.solve()
    assert torch.isclose(solution.z.mean(), torch.tensor(4.0).double(), atol=1e-4)
    assert operator.clipping_bias(solution) == pytest.approx(4 - 10, rel=0.01)


def test_a_table_counts_only_if_the_steps_follow_it():
    def mdp(wrapper):
        launch = checked(rough("wrapped", wrapper=wrapper, inside="CliffWalking-v1"))
        return MDP.of(launch.settings.env, launch.spaces, 0.9)

    assert mdp("RecordEpisodeStatistics").reward.max() == -1
    assert mdp("doubled") is None


class Same(Quantile):
    pass


class Expectile(Quantile):
    def loss(self, prediction, target):
        return (prediction.values.mean(-1) - target.mean(-1)).square()


class Projected(Expectile):
    def project(self, z, grid, noise):
        return z


@pytest.mark.parametrize(
    ("head", "borrowed"),
    [
        (Same(num_atoms=5), False),
        (Projected(num_atoms=5), False),
        (Expectile(num_atoms=5), True),
        (Quantile(num_atoms=5, kappa=1), True),
    ],
)
def test_a_fixed_point_is_a_heads_own_only_if_its_projection_goes_with_its_loss(head, borrowed):
    assert (whose_fixed_point(head) or "").startswith("QR-DQN's") == borrowed
