import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from torch import tensor
from torch.testing import assert_close

from distq import project
from distq.maths.distribution import Distribution
from distq.maths.projection import interpolate, pairwise_project
from distq.maths.randomness import Noise
from distq.projections.hl_gauss import HLGauss
from distq.projections.nearest import Nearest
from distq.projections.stochastic import Stochastic
from distq.projections.two_hot import TwoHot

both_paths = pytest.mark.parametrize("even", [False, True])
THREE = tensor([0.0, 1, 2])


def spread(projection, atoms, probs, support):
    return projection.spread(projection.source(Distribution(atoms, probs)), support, True, Noise(0))


@both_paths
@pytest.mark.parametrize(
    ("atom", "expected"), [(0, [0, 1, 0]), (5, [0, 0, 1]), (-5, [1, 0, 0]), (1, [0, 0, 1]), (0.75, [0, 0.25, 0.75])]
)
def test_an_atom_is_split_by_distance_and_none_is_lost(atom, expected, even):
    assert interpolate(tensor([float(atom)]), tensor([1.0]), tensor([-1.0, 0, 1]), even).tolist() == expected


@both_paths
def test_rounding_never_passes_the_last_atom(even):
    assert interpolate(tensor([200.0]), tensor([1.0]), torch.linspace(0, 200, 100), even)[-1] == pytest.approx(
        1, abs=1e-5
    )


@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(1, 30))
def test_on_any_grid_it_is_the_hat_functions_and_keeps_mass_and_the_clipped_mean(seed, size, count):
    random = np.random.default_rng(seed)
    support, atoms = np.sort(random.normal(size=size)), random.normal(size=(2, 3, count))
    probs = random.dirichlet(np.ones(count), (2, 3))
    found = project(tensor(atoms), tensor(probs), tensor(support)).numpy()
    hats = np.stack([np.interp(atoms, support, row) for row in np.eye(size)], -1)
    np.testing.assert_allclose(found, (probs[..., None] * hats).sum(-2), atol=1e-9)
    np.testing.assert_allclose(found.sum(-1), 1)
    np.testing.assert_allclose(found @ support, (probs * atoms.clip(support[0], support[-1])).sum(-1), atol=1e-9)


@given(st.integers(0, 10**6), st.integers(2, 60))
def test_the_even_path_is_the_general_one(seed, size):
    atoms, support = tensor(np.random.default_rng(seed).normal(size=(4, 9))), torch.linspace(-1, 2, size).double()
    assert_close(
        interpolate(*Distribution.equal(atoms), support, True),
        project(*Distribution.equal(atoms), support),
        atol=1e-4,
        rtol=0,
    )


@given(st.integers(0, 10**6), st.integers(2, 60))
def test_the_scattered_projection_is_the_papers_formula(seed, size):
    random, support = np.random.default_rng(seed), torch.linspace(-1, 2, size, dtype=torch.float64)
    atoms, probs = tensor(random.normal(size=(4, 9))), tensor(random.dirichlet(np.ones(9), 4))
    assert_close(project(atoms, probs, support), pairwise_project(atoms, probs, support))


def test_stochastic_picks_one_neighbour_with_the_linear_weights():
    found = spread(Stochastic(), torch.full((4000, 1), 0.75), torch.ones(1), THREE)
    assert set(found.unique().tolist()) == {0, 1}
    assert found.mean(0).tolist() == pytest.approx([0.25, 0.75, 0], abs=0.02)


def test_nearest_rounds_the_discount_away_on_the_atari_grid():
    support = torch.linspace(-10, 10, 51)
    assert_close(spread(Nearest(), 0.99 * support, torch.eye(51), support), torch.eye(51))


def test_two_hot_spreads_only_the_mean():
    assert spread(TwoHot(), tensor([0.0, 2]), tensor([0.25, 0.75]), THREE).tolist() == [0, 0.5, 0.5]


def test_hl_gauss_is_a_binned_normal():
    support = torch.linspace(0, 20, 11)
    mass = np.diff(norm(7, 0.75 * 2).cdf(np.arange(-1, 22, 2)))
    np.testing.assert_allclose(
        spread(HLGauss(), tensor([4.0, 10]), tensor([0.5, 0.5]), support), mass / mass.sum(), atol=1e-6
    )


@pytest.mark.parametrize("support", [[1.0], [1.0, 0.0], [0.0, 0.0, 1.0]])
def test_a_support_that_does_not_rise_is_refused(support):
    with pytest.raises(ValueError, match="increasing order"):
        project(tensor([0.5]), tensor([1.0]), tensor(support))
