import numpy as np
import pytest
from scipy import stats
from support.running import train
from support.toys import toy

import distq
from distq.analysis.evaluation.calibration import Forecasts
from distq.analysis.evaluation.play import Episode


def episode(rewards, discounts, prediction=0.0):
    predicted = [np.array([[prediction], [1.0]])] * len(rewards)
    return Episode(np.zeros(1), rewards=rewards, discounts=discounts, predicted=predicted)


def test_before_a_time_limit_only_states_far_from_it_count():
    # 0.5⁷ < 0.01 < 0.5⁶, so a state needs 7 steps after it.
    assert Forecasts.from_episodes([episode([1] * 9, [0.5] * 9)]).observed.tolist() == [2 - 2**-8, 2 - 2**-7, 2 - 2**-6]
    assert Forecasts.from_episodes([episode([1] * 6, [0.5] * 6)]) is None


def test_a_lost_life_ends_the_return_as_it_does_in_training():
    assert Forecasts.from_episodes([episode([1, 1, 1], [0.5, 0, 0])]).observed.tolist() == [1.5, 1, 1]


def test_the_metrics_by_hand():
    metrics = Forecasts.from_episodes([episode([2], [0], prediction=5), episode([6], [0], prediction=5)]).metrics(
        True, 0
    )
    expected = {"bias": 1, "coverage_50": 0, "coverage_90": 0, "crps": 2, "relative_crps": 0.5, "uncertainty": 0.5}
    assert {name: estimate.value for name, estimate in metrics.items()} == pytest.approx(expected)


def test_late_states_do_not_count_only_where_they_failed():
    survived, fell = episode([1.0] * 10, [0.5] * 10), episode([1.0] * 8, [0.5] * 7 + [0])
    assert len(Forecasts.from_episodes([fell]).observed) == 8
    assert len(Forecasts.from_episodes([survived, fell]).observed) == 4 + 4  # 0.5⁷ < 0.01 < 0.5⁶


def test_a_stuck_game_counts_for_two_usual_ones():
    usual, stuck = episode([1.0] * 3, [0.5, 0.5, 0]), episode([0.0] * 5000, [0.5] * 5000)
    assert len(Forecasts.from_episodes([usual] * 9 + [stuck]).observed) == 9 * 3 + 2 * 3


def test_the_agents_own_mean_stands_for_what_lies_past_a_cut():
    assert Forecasts.from_episodes([episode([1] * 9, [0.5] * 9, prediction=2)]).observed.tolist() == [2, 2, 2]


def test_play_goes_on_past_a_short_time_limit_and_the_score_does_not(tmp_path):
    endless = "env=finite env.states=[[[{reward:1,to:0}]]] env.time_limit=2 agent.gamma=0.5 steps=10 head=dqn"
    run_result = train(tmp_path, endless)
    assert run_result["eval_scores"] == [2, 2]
    predicted = distq.load(tmp_path).distribution(0).mean().item()
    assert run_result["evaluation"]["calibration/bias"] == pytest.approx(predicted - 2, abs=0.03)


@pytest.mark.parametrize(
    ("overrides", "cure"),
    [(toy("Counter", terminal=False), "env.finite_horizon=true"), (toy("Counter", length=99), "eval.max_steps")],
)
def test_a_run_without_calibration_says_what_to_set(tmp_path, overrides, cure):
    assert cure in train(tmp_path, f"{overrides} steps=10")["uncalibrated"]


def test_an_unrelated_attribute_p_is_not_taken_for_a_table(tmp_path):
    run_result = train(tmp_path, toy("Matrix"))
    assert run_result["status"] == "finished"
    assert "calibration/wasserstein" not in run_result["evaluation"]


def gamble(rng, shift=0.0):
    """Twenty steps, of which the last pays a normal reward. Z is that normal's quantiles, moved by `shift`."""
    z = np.stack([stats.norm.ppf((np.arange(50) + 0.5) / 50) + shift, np.full(50, 1 / 50)])
    rewards = [0.0] * 19 + [rng.normal()]
    return Episode(np.zeros(1), rewards=rewards, discounts=[1.0] * 19 + [0.0], predicted=[z] * 20)


def test_the_states_of_one_episode_are_one_piece_of_evidence():
    rng = np.random.default_rng(0)
    episodes = [gamble(rng) for _ in range(10)]
    expected = stats.ttest_1samp([-episode.rewards[-1] for episode in episodes], 0).confidence_interval()
    assert Forecasts.from_episodes(episodes).metrics(True, 0)["bias"][1:] == pytest.approx(expected)


def test_the_start_states_mean_and_tail_are_judged_against_the_returns():
    rng = np.random.default_rng(0)
    metrics = Forecasts.from_episodes([gamble(rng, shift=2) for _ in range(400)], first_steps=1).start_metrics(0.25)
    assert (metrics["start_mean"].value, metrics["start_cvar"].value) == pytest.approx((2, 2 - 1.271), abs=0.01)
    for name in ("start_bias", "tail_bias"):
        assert 1.5 < metrics[name].low < 2 < metrics[name].high < 2.5


def test_a_run_is_not_measured_against_the_fixed_point_of_another_loss(tmp_path):
    metrics = train(tmp_path, "env=coin head=qr head.kappa=1 steps=10")["evaluation"]
    assert ("calibration/wasserstein" in metrics, "calibration/floor" in metrics) == (True, False)
