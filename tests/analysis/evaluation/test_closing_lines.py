"""A run's closing lines claim no more than its episodes show."""

import re

import numpy as np
import pytest
from scipy import stats
from support.running import result, train
from support.toys import toy

from distq.analysis.evaluation.closing_lines import closing_lines
from distq.analysis.reports.report import Report


def numbers(line):
    return [float(text) for text in re.findall(r"-?\d+\.?\d*", line.replace("95%", "").replace(",", ""))]


def test_an_agent_that_loses_at_blackjack_is_said_to_lose(tmp_path):
    run_result = train(tmp_path, "env=gym env.id=Blackjack-v1 steps=10 eval.episodes=auto")
    score, low, high, episodes = numbers(closing_lines(run_result)[-1])
    expected = stats.ttest_1samp(run_result["eval_scores"], 0).confidence_interval()
    assert (low, high) == pytest.approx(expected, abs=1e-3)
    assert (episodes, low < score < high < 0) == (1000, True)


@pytest.mark.parametrize(("length", "episodes"), [(1, 1000), (100, 50), (400, 10)])
def test_the_closing_episodes_are_as_many_as_a_count_of_steps_allows(tmp_path, length, episodes):
    run_result = train(tmp_path, f"{toy('Counter', length=length)} steps=10 eval.episodes=auto eval.max_steps=400")
    assert len(run_result["eval_scores"]) == episodes


def test_a_larger_closing_evaluation_leaves_the_curve_usable(tmp_path):
    run_result = train(tmp_path / "run", "env=coin steps=100 eval.episodes=auto eval.max_steps=5")
    (row,) = Report([tmp_path], tmp_path / "report").table.to_dict("records")
    assert (len(run_result["eval_scores"]), row["auc"]) == (1000, pytest.approx(run_result["eval_return_mean"]))


def test_a_cautious_run_closes_with_its_own_tail(tmp_path):
    train(tmp_path, "env=risky head=qr policy=cvar policy.alpha=0.25 steps=10 eval.episodes=100")
    run_result = result(tmp_path)
    judged, tail = (
        next(line for line in closing_lines(run_result) if start in line) for start in ("start's", "The worst")
    )
    assert numbers(tail)[:2] == pytest.approx([25, np.sort(run_result["eval_scores"])[:25].mean()], abs=0.01)
    assert numbers(judged)[:2] == pytest.approx([0.25, run_result["evaluation"]["calibration/tail_bias"]], abs=0.01)


def test_a_score_that_the_cap_cut_short_says_so_in_the_terminal_and_the_report(tmp_path):
    run_result = train(tmp_path / "run", f"{toy('Counter', length=99)} steps=10 eval.episodes=1")
    assert "100% of the episodes were cut at eval.max_steps" in closing_lines(run_result)[-1]
    assert "eval.max_steps cut 100%" in Report([tmp_path], tmp_path / "report").printable
