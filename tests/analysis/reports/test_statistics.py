import numpy as np
import pytest
from scipy import stats

from distq.analysis.reports import statistics


def gaps_to_best(groups):
    best = max(groups, key=np.mean)
    return [statistics.gap(group, best, len(groups)) for group in groups]


def test_the_iqm_is_the_mean_of_the_middle_half():
    assert statistics.pooled_iqm(np.array([0.0, 1, 2, 3, 4, 5, 6, 1000])) == 3.5


@pytest.mark.parametrize("seeds", [5, 10])
@pytest.mark.parametrize(("settings", "spread"), [(2, 1), (16, 1), (16, 5)])
def test_equal_settings_give_a_finding_at_most_7_percent_of_the_time(seeds, settings, spread):
    sweeps = (
        np.random.default_rng(seeds).normal(size=(800, settings, seeds)) * np.linspace(1, spread, settings)[:, None]
    )
    assert np.mean([any(gap.high < 0 for gap in gaps_to_best(list(sweep))) for sweep in sweeps]) <= 0.07


def test_gaps_are_games_howell():
    groups = [np.array([1.0, 2, 3, 4]) + shift for shift in (0, 2, 9)]  # equal variances, so the freedom is whole
    expected = stats.tukey_hsd(*groups, equal_var=False).confidence_interval()
    assert gaps_to_best(groups)[0] == pytest.approx((-9, expected.low[0, 2], expected.high[0, 2]))


@pytest.mark.parametrize(("seeds", "resolved"), [(2, False), (5, True)])
def test_scores_with_no_spread_need_enough_seeds(seeds, resolved):
    assert (gaps_to_best([np.zeros(seeds), np.ones(seeds)])[0].high < 0) == resolved


def test_the_bootstrap_resamples_within_tasks():
    assert statistics.stratified([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)


def test_the_stratified_interval_covers_with_few_seeds():
    estimates = [statistics.stratified(list(tasks)) for tasks in np.random.default_rng(0).normal(size=(200, 3, 5))]
    assert np.mean([estimate.low < 0 < estimate.high for estimate in estimates]) >= 0.92
