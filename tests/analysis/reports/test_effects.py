from itertools import product

import numpy as np
import pytest
from scipy import stats

from distq.analysis.reports.effects import Cell, effects
from distq.analysis.reports.statistics import contrast

KEYS = ["head", "atoms", "v_max"]
GRID = [
    *({"head": "c51", "atoms": atoms, "v_max": v_max} for atoms, v_max in product((5, 11, 21, 51), (10, 50, 110))),
    *({"head": "qr", "atoms": atoms} for atoms in (5, 11, 21, 51)),
]
NOISES = {
    "normal": lambda rng, values, seeds: rng.normal(size=seeds),
    "unequal": lambda rng, values, seeds: rng.normal(size=seeds) * values["atoms"] * values.get("v_max", 1) ** 0.5,
    "collapses": lambda rng, values, seeds: 500.0 - 400 * (rng.random(seeds) < 0.1),
    "noisy collapses": lambda rng, values, seeds: rng.normal(500, 5, seeds) - 400 * (rng.random(seeds) < 0.1),
    "failures": lambda rng, values, seeds: np.where(rng.random(seeds) < 0.7, rng.normal(size=seeds), np.nan),
    "nearly all alone": lambda rng, values, seeds: first(1 + (rng.random() < seeds / 20), rng.normal(size=2)),
}


def first(count, scores):
    return np.where(np.arange(len(scores)) < count, scores, np.nan)


def verdicts(cells, keys=KEYS):
    return {" ".join(map("+".join, effect.factors)): effect.matters for effect in effects(cells, keys)}


@pytest.mark.parametrize("seeds", [2, 3, 4, 5])
@pytest.mark.parametrize("noise", NOISES)
def test_idle_keys_give_a_finding_in_at_most_7_percent_of_reports(noise, seeds):
    rng = np.random.default_rng(seeds)
    reports = [verdicts([Cell(values, NOISES[noise](rng, values, seeds)) for values in GRID]) for _ in range(200)]
    assert np.mean([any(report.values()) for report in reports]) <= 0.07


@pytest.mark.parametrize("correlation", [0.5, 0.8, 1])
@pytest.mark.parametrize("seeds", [3, 5])
def test_a_key_that_barely_changes_a_run_does_not_multiply_the_seeds(correlation, seeds):
    rng, has_finding = np.random.default_rng(0), []
    for _ in range(300):
        shared, separate = rng.normal(size=(2, 1, seeds)), rng.normal(size=(2, 4, seeds))
        scores = correlation**0.5 * shared + (1 - correlation) ** 0.5 * separate
        report = verdicts([Cell({"a": a, "b": b}, scores[a, b]) for a in (0, 1) for b in range(4)], ["a", "b"])
        has_finding.append(any(report.values()))
    assert np.mean(has_finding) <= 0.07


def grid(score, seeds=5):
    rng = np.random.default_rng(0)
    return [Cell(values, score(values) + rng.normal(0, 20, seeds)) for values in GRID]


def test_a_bad_bound_is_blamed_on_the_bound_and_not_on_the_head():
    cells = grid(lambda values: 170 if values.get("v_max") == 10 else 500)
    assert verdicts(cells) == {"v_max": True, "atoms": False, "head": False}
    ((worse, _),), estimate = effects(cells, KEYS)[0].largest
    assert (worse, estimate.low < -330 < estimate.high) == ((10,), True)


def test_a_better_head_lends_nothing_to_a_key_that_it_ignores():
    assert verdicts(grid(lambda values: 500 * (values["head"] == "qr"))) == {
        "head": True,
        "atoms": False,
        "v_max": False,
    }


def test_failed_seeds_do_not_pass_for_an_effect():
    cells = grid(lambda values: 10 * values["atoms"])
    lost = [(values.get("v_max"), values["atoms"]) for values, _ in cells]
    kept = [{(10, 51): 0, (10, 21): 1, (110, 5): 1}.get(place, 5) for place in lost]
    assert not verdicts(
        [Cell(values, first(count, scores)) for (values, scores), count in zip(cells, kept, strict=True)]
    )["v_max"]


def test_a_head_that_has_one_value_of_a_key_is_still_compared():
    seeds = np.arange(4.0)
    cells = [Cell({"head": "c51", "atoms": atoms}, 50 + seeds - atoms / 100) for atoms in (5, 21, 51)]
    cells += [Cell({"head": "dqn"}, 50 + seeds), Cell({"head": "qr", "atoms": 51}, 5 + seeds)]
    assert verdicts(cells, ["head", "atoms"]) == {"head": True, "atoms": False}


def test_keys_that_never_vary_alone_are_not_credited_with_each_others_effect():
    cells = [Cell({"lr": lr, "atoms": lr % 2}, 100 * (lr % 2) + np.arange(4.0)) for lr in range(6)]
    assert verdicts(cells, ["lr", "atoms"]) == {"lr": False, "atoms": False}


def test_two_values_are_compared_wherever_both_have_scores():
    cells = [Cell({"a": a, "b": b}, 100 * a + np.arange(4.0) + b) for a in range(3) for b in range(2) if a != b]
    assert verdicts(cells, ["a", "b"])["a"]


def test_a_pair_is_named_when_it_interacts():
    assert verdicts(grid(lambda values: 300 * (values["atoms"] == 5 and values.get("v_max") == 110)))["atoms v_max"]


def test_bounds_that_are_swept_in_pairs_are_one_factor():
    cells = [
        Cell({"support.v_min": low, "support.v_max": high}, high + np.arange(3.0))
        for low, high in [(0, 1), (0, 20), (-99, 99)]
    ]
    assert verdicts(cells, list(cells[0].values)) == {"support.v_max+support.v_min": True}


def test_shares_are_those_of_an_analysis_of_variance():
    # The key a explains 9, b 4, their interaction 1, and the seeds 0.0001.
    cells = [
        Cell({"a": a, "b": b}, 3 * a + 2 * b + a * b + np.array([-0.01, 0.01] * 3)) for a in (-1, 1) for b in (-1, 1)
    ]
    assert [effect.share for effect in effects(cells, ["a", "b"])] == pytest.approx([9 / 14, 4 / 14, 1 / 14], abs=1e-4)


@pytest.mark.parametrize("paired", [False, True])
def test_a_contrast_of_two_settings_is_the_narrower_of_welchs_and_the_paired_one(paired):
    scores = np.array([[1.0, 2, 6, 9], [4.0, 4.5, 9, 13] if paired else [30, 9, 4.5, 4]])
    expected = stats.ttest_rel(*scores) if paired else stats.ttest_ind(*scores, equal_var=False)
    assert contrast(np.array([1, -1]), scores[None], 0.1)[1:] == pytest.approx(expected.confidence_interval(0.95))
