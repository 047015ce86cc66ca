from math import log
from types import SimpleNamespace

import pytest
from torch import tensor

from distq.targets.munchausen import Munchausen


@pytest.mark.parametrize("next_action", [0, 1])
@pytest.mark.parametrize(("floor", "bonus"), [(-5, 0.9 * log(1 / 4)), (-1, -0.9)])
def test_the_target_is_the_papers_equation(next_action, floor, bonus):
    q = tensor([[1.0, 3], [5, 2]]).log()  # with τ = 1, π(s) = (1/4, 3/4), and the soft value of s' is log 7
    batch = SimpleNamespace(observation=[0], next_observation=[1], action=tensor([0]), reward=2, discount=0.5)
    reward = Munchausen(tau=1, floor=floor).reward(batch, tensor([next_action]), lambda state: q[state])
    assert (reward + 0.5 * q[1, next_action]).item() == pytest.approx(2 + bonus + 0.5 * log(7))
