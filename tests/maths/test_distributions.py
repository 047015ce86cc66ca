import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch import tensor

from distq import wasserstein
from distq.maths.distances import cramer
from distq.maths.distribution import Distribution, draw
from distq.maths.scoring import coverage, crps, transform

Z = Distribution(tensor([10.0, -5, 2]), tensor([0.5, 0.2, 0.3]))


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 12))
def test_distances_agree_with_scipy(seed, size_a, size_b):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=size_a).round(1), random.normal(size=size_b).round(1)
    p, q = random.dirichlet(np.ones(size_a)), random.dirichlet(np.ones(size_b))
    given_to_us = [tensor(part) for part in (a, p, b, q)]
    assert wasserstein(*given_to_us).item() == pytest.approx(stats.wasserstein_distance(a, b, p, q), abs=1e-9)
    assert cramer(*given_to_us).item() == pytest.approx(stats.energy_distance(a, b, p, q) / 2**0.5, abs=1e-7)


@pytest.mark.parametrize(("alpha", "expected"), [(0.1, -5), (0.25, (0.2 * -5 + 0.05 * 2) / 0.25), (1, 4.6)])
def test_cvar_is_the_mean_of_the_worst_share(alpha, expected):
    assert Z.cvar(alpha).item() == pytest.approx(expected)


def test_quantiles_invert_the_cdf():
    assert Z.quantiles(tensor([0.1, 0.2, 0.21, 0.9])).tolist() == [-5, -5, 2, 10]


def test_an_action_of_probability_zero_is_never_drawn():
    assert draw(tensor([0.0, 0.5, 0, 0.5, 0]), tensor([0, 0.49, 0.5, 0.9999999])).tolist() == [1, 1, 3, 3]


def test_crps_by_hand():
    # E|X − y| − E|X − X'|/2 = 1 − 1/2.
    assert crps(Distribution.equal(tensor([0.0, 2])), tensor(0.5)).item() == pytest.approx(0.5)


def test_true_point_masses_have_the_nominal_coverage_and_wrong_ones_none():
    random = np.random.default_rng(0)
    outcomes, uniform = tensor(random.choice([10.0, -5, 2], 20_000, p=[0.5, 0.2, 0.3])), tensor(random.random(20_000))
    ranks = transform(Z, outcomes, uniform)
    assert [coverage(ranks, share).item() for share in (0.5, 0.9)] == pytest.approx([0.5, 0.9], abs=0.01)
    assert coverage(transform(Z, torch.full_like(outcomes, 11), uniform), 0.9) == 0
