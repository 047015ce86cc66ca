import numpy as np
import pytest
from running import train
from toys import toy

from distq.evaluation.calibration import Forecasts
from distq.evaluation.play import Episode


def episode(rewards, discounts, prediction=0.0):
    predicted = [np.array([[prediction], [1.0]])] * len(rewards)
    return Episode(np.zeros(1), rewards=rewards, discounts=discounts, predicted=predicted)


def test_before_a_time_limit_only_states_far_from_it_count():
    # 0.5⁷ < 0.01 < 0.5⁶, so a state needs 7 steps after it.
    assert Forecasts.of([episode([1] * 9, [0.5] * 9)]).observed.tolist() == [2 - 2**-8, 2 - 2**-7, 2 - 2**-6]
    assert Forecasts.of([episode([1] * 6, [0.5] * 6)]) is None


def test_a_lost_life_ends_the_return_as_it_does_in_training():
    assert Forecasts.of([episode([1, 1, 1], [0.5, 0, 0])]).observed.tolist() == [1.5, 1, 1]


def test_the_figures_by_hand():
    found = Forecasts.of([episode([2], [0], prediction=5), episode([6], [0], prediction=5)]).figures(True, 0)
    expected = {"bias": 1, "coverage_50": 0, "coverage_90": 0, "crps": 2}
    assert found == pytest.approx({f"calibration/{name}": value for name, value in expected.items()})


def test_late_states_do_not_count_only_where_they_failed():
    survived, fell = episode([1.0] * 10, [0.5] * 10), episode([1.0] * 8, [0.5] * 7 + [0])
    assert len(Forecasts.of([fell]).observed) == 8
    assert len(Forecasts.of([survived, fell]).observed) == 4 + 4  # 0.5⁷ < 0.01 < 0.5⁶


def test_an_unrelated_attribute_p_is_not_taken_for_a_table(tmp_path):
    found = train(tmp_path, toy("Matrix"))
    assert found["status"] == "finished"
    assert "calibration/wasserstein" not in found["evaluation"]
