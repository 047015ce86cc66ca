from math import log

import numpy as np
import pytest

from distq.analysis.exact import theory

TRUE_QUANTILES = -np.log([0.9, 0.7, 0.5, 0.3, 0.1])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("gamma", [0.5, 0.9])
def test_evaluation_contracts_in_each_operators_own_distance(gamma, seed):
    for distances, rate in zip(theory.contraction(gamma, seed, 6).values(), (gamma, gamma**0.5, gamma), strict=True):
        assert distances[0] > 0.1
        assert (np.array(distances[1:]) <= rate * np.array(distances[:-1]) + 1e-6).all()


def test_kl_stays_while_wasserstein_shrinks():
    distances = theory.kl_does_not_shrink(0.5, 2)
    assert distances["KL"] == pytest.approx([log(5 / 3)] * 3)
    assert distances["W1"] == pytest.approx([0.4, 0.2, 0.1])


@pytest.mark.parametrize("epsilon", [0.01, 0.2])
def test_one_greedy_update_takes_the_distance_from_2_epsilon_to_1(epsilon):
    assert theory.control_expands(epsilon) == pytest.approx((2 * epsilon, 1))


def test_errors_fall_with_the_atoms_and_only_distributions_have_one():
    whole, means = theory.projection_errors([11, 101])
    assert set(whole) == {"linear", "nearest", "stochastic", "quantile"}
    assert all(many < few / 3 for few, many in whole.values())
    assert max(means["linear"] + means["two_hot"]) < 1e-5 < means["nearest"][0]


def test_sgd_on_the_absolute_error_finds_the_median():
    assert theory.find_median()[-1].item() == pytest.approx(log(2), abs=0.02)


def test_the_quantile_loss_finds_the_midpoint_quantiles_and_kappa_biases_them():
    assert theory.find_quantiles(0)[-1].numpy() == pytest.approx(TRUE_QUANTILES, abs=0.04)
    biased = theory.find_quantiles(1)[-1].numpy()
    assert biased[0] > TRUE_QUANTILES[0] + 0.15
    assert biased[-1] < TRUE_QUANTILES[-1] - 0.15
