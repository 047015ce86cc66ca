"""Closing figures claim no more than their episodes show."""

import re

import numpy as np
import pytest
from scipy import stats
from support.running import result, train
from support.toys import toy

from distq.analysis.evaluation import intervals
from distq.analysis.evaluation.calibration import Forecasts
from distq.analysis.evaluation.closing_lines import closing_lines
from distq.analysis.evaluation.play import Episode
from distq.analysis.exact.solver import whose_fixed_point
from distq.analysis.reports.report import Report
from distq.heads.quantile import Quantile


def numbers(line):
    return [float(text) for text in re.findall(r"-?\d+\.?\d*", line.replace("95%", "").replace(",", ""))]


def test_an_agent_that_loses_at_blackjack_is_said_to_lose(tmp_path):
    found = train(tmp_path, "env=gym env.id=Blackjack-v1 steps=10 eval.episodes=auto")
    score, low, high, episodes = numbers(closing_lines(found)[-1])
    theirs = stats.ttest_1samp(found["eval_scores"], 0).confidence_interval()
    assert (low, high) == pytest.approx(theirs, abs=1e-3)
    assert (episodes, low < score < high < 0) == (1000, True)


@pytest.mark.parametrize(("length", "episodes"), [(1, 1000), (100, 50), (400, 10)])
def test_the_closing_episodes_are_as_many_as_a_count_of_steps_allows(tmp_path, length, episodes):
    found = train(tmp_path, f"{toy('Counter', length=length)} steps=10 eval.episodes=auto eval.max_steps=400")
    assert len(found["eval_scores"]) == episodes


def test_a_larger_closing_evaluation_leaves_the_curve_usable(tmp_path):
    found = train(tmp_path / "run", "env=coin steps=100 eval.episodes=auto eval.max_steps=5")
    (row,) = Report([tmp_path], tmp_path / "report").table.to_dict("records")
    assert (len(found["eval_scores"]), row["auc"]) == (1000, pytest.approx(found["eval_return_mean"]))


def test_the_worst_tenth_counts_a_score_on_its_border_in_part():
    assert intervals.cvar(np.arange(55.0), 0.1).value == pytest.approx((10 + 0.5 * 5) / 5.5)


def test_ten_episodes_have_no_worst_tenth():
    assert np.isnan(intervals.cvar(np.arange(10.0), 0.1)).all()


@pytest.mark.parametrize("episodes", [50, 1000])
def test_the_tails_interval_covers_the_true_tail(episodes):
    true = -stats.norm.pdf(stats.norm.ppf(0.1)) / 0.1
    found = [intervals.cvar(scores, 0.1) for scores in np.random.default_rng(0).normal(size=(1000, episodes))]
    assert 0.92 <= np.mean([estimate.low < true < estimate.high for estimate in found]) <= 0.99


def gamble(rng, shift=0.0):
    """Twenty steps, of which the last pays a normal reward. Z is that normal's quantiles, moved by `shift`."""
    z = np.stack([stats.norm.ppf((np.arange(50) + 0.5) / 50) + shift, np.full(50, 1 / 50)])
    rewards = [0.0] * 19 + [rng.normal()]
    return Episode(np.zeros(1), rewards=rewards, discounts=[1.0] * 19 + [0.0], predicted=[z] * 20)


def test_the_states_of_one_episode_are_one_piece_of_evidence():
    rng = np.random.default_rng(0)
    episodes = [gamble(rng) for _ in range(10)]
    theirs = stats.ttest_1samp([-episode.rewards[-1] for episode in episodes], 0).confidence_interval()
    assert Forecasts.from_episodes(episodes).metrics(True, 0)["bias"][1:] == pytest.approx(theirs)


def test_a_coverage_of_all_ten_episodes_is_no_certainty():
    share = intervals.proportion(np.ones(200, bool), np.repeat(np.arange(10), 20))
    assert share == pytest.approx((1, 10 / (10 + 2.262**2), 1), abs=1e-4)


def test_the_start_states_mean_and_tail_are_judged_against_the_returns():
    rng = np.random.default_rng(0)
    figures = Forecasts.from_episodes([gamble(rng, shift=2) for _ in range(400)], first_steps=1).start_metrics(0.25)
    assert (figures["start_mean"].value, figures["start_cvar"].value) == pytest.approx((2, 2 - 1.271), abs=0.01)
    for name in ("start_bias", "tail_bias"):
        assert 1.5 < figures[name].low < 2 < figures[name].high < 2.5


def test_a_cautious_run_closes_with_its_own_tail(tmp_path):
    train(tmp_path, "env=risky head=qr policy=cvar policy.alpha=0.25 steps=10 eval.episodes=100")
    found = result(tmp_path)
    judged, tail = (next(line for line in closing_lines(found) if start in line) for start in ("start's", "The worst"))
    assert numbers(tail)[:2] == pytest.approx([25, np.sort(found["eval_scores"])[:25].mean()], abs=0.01)
    assert numbers(judged)[:2] == pytest.approx([0.25, found["evaluation"]["calibration/tail_bias"]], abs=0.01)


def test_a_score_that_the_cap_cut_short_says_so_in_the_terminal_and_the_report(tmp_path):
    found = train(tmp_path / "run", f"{toy('Counter', length=99)} steps=10 eval.episodes=1")
    assert "100% of the episodes were cut at eval.max_steps" in closing_lines(found)[-1]
    assert "eval.max_steps cut 100%" in Report([tmp_path], tmp_path / "report").printable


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


def test_a_run_is_not_measured_against_another_losss_fixed_point(tmp_path):
    figures = train(tmp_path, "env=coin head=qr head.kappa=1 steps=10")["evaluation"]
    assert ("calibration/wasserstein" in figures, "calibration/floor" in figures) == (True, False)
