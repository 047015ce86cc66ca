from math import log

import pytest
import torch
from torch import tensor

from distq.replay.memory import Batch
from distq.targets.munchausen import Munchausen


@pytest.mark.parametrize("next_action", [0, 1])
@pytest.mark.parametrize(("floor", "bonus"), [(-5, 0.9 * log(1 / 4)), (-1, -0.9)])
def test_the_target_is_the_papers_equation(next_action, floor, bonus):
    q = tensor([[1.0, 3], [5, 2]]).log()  # with τ = 1, π(s) = (1/4, 3/4), and the soft value of s' is log 7
    batch = Batch(torch.arange(2).view(2, 1, 1, 1, 1), tensor([0, 2, 0.5, 1]).view(4, 1, 1))
    reward = Munchausen(tau=1, floor=floor).reward(batch, tensor([[next_action]]), lambda state: q[state[..., 0, 0]])
    assert (reward + 0.5 * q[1, next_action]).item() == pytest.approx(2 + bonus + 0.5 * log(7))
