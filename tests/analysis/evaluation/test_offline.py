import numpy as np
import pytest
import torch

from distq.analysis.evaluation.intervals import Estimate
from distq.analysis.evaluation.offline import uncovered_share, why_unsound
from distq.maths.distribution import Distribution


def cause(mean=10.0, bias=(-0.5, 0.5), uncovered=0.0, is_biased=False):
    """Judge a Z that is certain of `mean`. The largest held-out return has size 20, and `bias` is an interval."""
    z, returns = Distribution.equal(torch.tensor([mean])), np.array([-20.0, 5, 15])
    return why_unsound(uncovered, is_biased, Estimate(np.mean(bias), *bias), z, returns)


@pytest.mark.parametrize("bias", [(1.1, 3), (-3, -1.1)])
def test_a_bias_that_is_surely_over_a_tenth_of_z_withholds_the_estimate(bias):
    assert "Z is far off" in cause(bias=bias)


@pytest.mark.parametrize("bias", [(0.9, 3), (-3, -0.9), (-50, 50)])
def test_a_bias_that_may_be_small_keeps_the_estimate(bias):
    assert cause(bias=bias) is None


@pytest.mark.parametrize(("mean", "bias"), [(21.0, (-1, 5.1)), (-21.0, (-5.1, 1))])
def test_a_mean_beyond_every_return_is_withheld_if_the_bias_may_be_large(mean, bias):
    assert "beyond every held-out return" in cause(mean, bias)


def test_a_mean_beyond_every_return_is_kept_if_the_bias_is_surely_small():
    assert cause(21.0, bias=(-4.9, 4.9)) is None


def test_a_policy_may_leave_the_log_in_one_episode_of_twenty():
    assert cause(uncovered=0.05) is None
    assert "does not cover" in cause(uncovered=0.06)


def test_a_shaped_z_gives_no_estimate():
    assert "policy=saved" in cause(is_biased=True)


def test_a_gap_counts_as_often_as_the_policy_would_meet_it():
    """One logged episode in 25 takes the policy's first action, and after it the log lacks the policy's second."""
    is_rare, ratio, position = np.zeros(50), np.zeros(50), np.arange(50) % 2
    is_rare[1], ratio[0] = 1, 25
    assert uncovered_share(is_rare, ratio, position, gamma=0.5) == 0.5
    assert uncovered_share(is_rare, 0 * ratio, position, gamma=1) == 1 / 25
    assert uncovered_share(0 * is_rare, ratio, position, gamma=1) == 0
