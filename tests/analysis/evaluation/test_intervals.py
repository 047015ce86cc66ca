import numpy as np
import pytest
from scipy import stats

from distq.analysis.evaluation import intervals


def test_the_mean_and_its_interval_by_hand():
    assert intervals.mean(np.array([1.0, 2, 3])) == pytest.approx(
        (2, 2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4
    )
    assert np.isnan(intervals.mean(np.array([1.0])).low)


@pytest.mark.parametrize("seeds", [5, 10])
def test_the_means_interval_covers_at_least_93_percent(seeds):
    estimates = [intervals.mean(scores) for scores in np.random.default_rng(seeds).normal(size=(2000, seeds))]
    assert np.mean([estimate.low < 0 < estimate.high for estimate in estimates]) >= 0.93


def test_the_worst_tenth_counts_a_score_on_its_border_in_part():
    assert intervals.cvar(np.arange(55.0), 0.1).value == pytest.approx((10 + 0.5 * 5) / 5.5)


def test_ten_episodes_have_no_worst_tenth():
    assert np.isnan(intervals.cvar(np.arange(10.0), 0.1)).all()


@pytest.mark.parametrize("episodes", [50, 1000])
def test_the_tails_interval_covers_the_true_tail(episodes):
    true = -stats.norm.pdf(stats.norm.ppf(0.1)) / 0.1
    estimates = [intervals.cvar(scores, 0.1) for scores in np.random.default_rng(0).normal(size=(1000, episodes))]
    assert 0.92 <= np.mean([estimate.low < true < estimate.high for estimate in estimates]) <= 0.99


def test_a_coverage_of_all_ten_episodes_is_no_certainty():
    share = intervals.proportion(np.ones(200, bool), np.repeat(np.arange(10), 20))
    assert share == pytest.approx((1, 10 / (10 + 2.262**2), 1), abs=1e-4)
