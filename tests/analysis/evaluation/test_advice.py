import pytest
import torch

from distq.analysis.evaluation.advice import advise
from distq.heads.support import Bounds


def advice(low, high, lost_mean=0.0):
    return advise(torch.linspace(0, 100, 51), Bounds(low, high), [{"support/lost_mean": lost_mean}], discount=0.9)


@pytest.mark.parametrize(
    ("low", "high", "lost_mean", "problem", "overrides"),
    [
        (0, 150, 1, "clipped", "support.v_min=0 support.v_max=160"),
        (-5, 90, -1, "clipped", "support.v_min=-11 support.v_max=95"),
        (0, 10, 0, "unused", "support.v_min=0 support.v_max=11"),
    ],
)
def test_bounds_that_do_not_suit_the_returns_get_new_ones(low, high, lost_mean, problem, overrides):
    given = advice(low, high, lost_mean)
    assert (given["problem"], given["overrides"]) == (problem, overrides)


@pytest.mark.parametrize(("low", "high", "lost_mean"), [(0, 90, 0), (0, 90, 1), (5, 5, 0)])
def test_returns_that_fill_the_support_or_never_vary_get_no_advice(low, high, lost_mean):
    assert advice(low, high, lost_mean) is None
