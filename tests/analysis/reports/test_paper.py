"""What goes into a paper: curves, the table of methods, and the measures over several environments."""

import numpy as np
import pytest
from support.fake_runs import fake
from support.running import rows

import distq
from distq.analysis.reports import charts, statistics
from distq.analysis.reports.comparison import Comparison, ReportOptions
from distq.analysis.reports.frames import read_runs

# Scores (task, seed). The expected values are those of rliable 1.2.0.
FIRST = np.array([[0.1, 0.3, 0.2, 0.6], [0.5, 0.5, 0.8, 0.4], [0.9, 1.2, 0.7, 1.0]])
SECOND = np.array([[0.2, 0.0, 0.3, 0.1], [0.5, 0.1, 0.6, 0.2], [0.4, 0.9, 0.8, 0.3]])


def curves(folder, **options):
    ((_, points),) = charts.learning_curves(Comparison(read_runs([folder], print), ReportOptions(**options))).panels
    return points


def test_a_band_is_the_t_interval_even_where_that_leaves_the_scores_seen(tmp_path):
    fake(tmp_path, "", [1, 2, 3, "interrupted"])
    half = 4.3027 / 3**0.5
    expected = [[50, 1, 1 - half / 2, 1 + half / 2], [100, 2, 2 - half, 2 + half]]
    assert curves(tmp_path)[["x", "y", "low", "high"]].to_numpy() == pytest.approx(np.array(expected), abs=1e-3)
    assert curves(tmp_path, seed_lines=True)["detail"].nunique() == 3


def test_a_legend_leaves_out_what_all_settings_share(tmp_path):
    fake(tmp_path, "head=qr", [1, 2])
    fake(tmp_path, "head=qr exploration.name=DLTV", [3, 4])
    assert set(curves(tmp_path)["series"]) == {"DLTV", "ε-greedy"}


def test_a_legend_names_each_option_that_differs(tmp_path):
    fake(tmp_path, "head=c51", [1, 2])
    fake(tmp_path, "head=qr target=munchausen", [3, 4])
    assert set(curves(tmp_path)["series"]) == {"C51, Bellman", "QR-DQN, Munchausen"}


def test_the_table_of_methods_marks_all_that_are_not_worse_than_the_best(tmp_path):
    for head, cartpole, acrobot in [("c51", 100, -300), ("qr", 101, -80), ("dqn", 10, -200)]:
        fake(tmp_path, f"head={head}", cartpole + np.arange(-1.0, 2))
        fake(tmp_path, f"head={head} env=acrobot", acrobot + np.arange(-1.0, 2))
    folder = distq.report(tmp_path, baseline="head=dqn", label={"acrobot": "Acrobot"}).folder
    assert (folder / "methods.md").read_text().splitlines() == [
        "| Method | Acrobot | CartPole-v1 |",
        "| --- | --- | --- |",
        "| C51 | −300 ± 2.48 | **100 ± 2.48** |",
        "| DQN | −200 ± 2.48 | 10 ± 2.48 |",
        "| QR-DQN | **−80 ± 2.48** | **101 ± 2.48** |",
    ]
    assert r"{}C51 & $-$300 $\pm$ 2.48 & \textbf{\boldmath 100 $\pm$ 2.48} \\" in (folder / "methods.tex").read_text()
    probabilities = {
        (row["setting"], row["against"]): float(row["probability"]) for row in rows(folder, "improvement.csv")
    }
    assert probabilities["head=qr", "head=c51"] == pytest.approx((1 + 7 / 9) / 2)
    assert (folder / "profiles.pdf").exists()


def test_the_measures_over_tasks_are_rliables():
    assert statistics.improvement(FIRST, SECOND).value == pytest.approx(0.75)
    assert statistics.stratified(FIRST).value == pytest.approx(7 / 12)
    assert statistics.profile(FIRST, np.array([0, 0.3, 0.5, 0.85, 1.2]))[:, 0] == pytest.approx([1, 0.75, 0.5, 0.25, 0])


def test_with_many_seeds_their_intervals_are_rliables_too():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0.3, 1, (30, 4)).T, rng.normal(0, 1, (30, 4)).T
    assert statistics.improvement(first, second) == pytest.approx((0.6406, 0.5706, 0.7056), abs=0.01)
    assert statistics.profile(first, np.array([0.0]))[0] == pytest.approx([0.6333, 0.55, 0.7167], abs=0.01)
