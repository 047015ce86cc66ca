import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from distq.maths.returns import discounted, stored_returns
from distq.maths.robust import centre_and_spread, typical_size, without_ruin
from distq.networks.standardize import Standardize


@given(st.integers(0, 10**6), st.floats(-6, 6), st.floats(0, 0.08))
def test_outliers_leave_the_mean_and_the_deviation_of_the_rest(seed, exponent, share):
    clean = np.random.default_rng(seed).uniform(5, 6, (500, 2)) * 10**exponent
    sample = np.r_[clean, np.full((int(500 * share), 2), 1e6 * 10**exponent)]
    centre, spread = centre_and_spread(sample)
    assert np.r_[centre, spread] == pytest.approx(np.r_[clean.mean(0), clean.std(0)])


def test_a_rare_flag_is_not_blown_up_and_a_constant_has_no_spread():
    centre, spread = centre_and_spread(np.c_[np.eye(10_000, 1), np.full(10_000, 0.1)])
    assert (1 - centre[0]) / spread[0] == pytest.approx(5)
    assert (centre[1], spread[1]) == (0.1, 0)


def test_scaled_values_are_bounded_and_keep_their_order():
    scaling = Standardize(1, "float32")
    scaling.fit(torch.tensor([[0.0], [0.002]]))
    scaled = scaling(torch.tensor([[-3e38], [0.0], [0.002], [0.011], [3e38]]))
    assert scaled.flatten().tolist() == pytest.approx([-10, -1 / 1.1, 1 / 1.1, 5, 10])


def test_the_size_of_returns_leaves_out_zeros_ruin_and_a_jackpot():
    returns = np.repeat([0.0, 1, -3, -1e6, 1e9], [500, 100, 100, 200, 1])
    assert typical_size(without_ruin(returns)) == pytest.approx(2, abs=0.05)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.99, 1]))
def test_stored_returns_are_each_episodes_own(seed, gamma):
    rng = np.random.default_rng(seed)
    rewards, done = rng.uniform(1, 2, (3, 40)), rng.random((3, 40)) < 0.1
    done[:, -1] = True
    expected = [discounted(row, gamma * ~ends) for row, ends in zip(rewards, done, strict=True)]
    assert stored_returns(rewards, ~done, done, gamma) == pytest.approx(np.array(expected), rel=1e-4)


def test_a_cut_episode_goes_on_as_its_second_half_did():
    rewards, done = np.array([[9.0, 9, 1, 1]]), np.array([[False, False, False, True]])
    assert stored_returns(rewards, np.ones_like(done), done, 0.5).tolist() == [[14, 10, 2, 2]]
