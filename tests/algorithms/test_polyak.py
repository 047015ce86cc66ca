import pytest
from torch import nn

from distq.algorithms.polyak import average_into


class Counting(nn.BatchNorm1d):
    calls = 0

    def get_extra_state(self):
        return self.calls

    def set_extra_state(self, state):
        self.calls = state


@pytest.mark.parametrize(("with_statistics", "mean"), [(False, 8), (True, 2)])
def test_weights_are_averaged_statistics_if_asked_and_all_else_is_copied(with_statistics, mean):
    target, online = Counting(1), Counting(1)
    online.weight.data.fill_(5), online.running_mean.fill_(8), online.num_batches_tracked.fill_(3)
    online.calls = 7
    average_into(target, online, 0.25, with_statistics)
    assert (target.weight.item(), target.running_mean.item()) == (0.75 * 1 + 0.25 * 5, mean)
    assert (target.num_batches_tracked.item(), target.calls) == (3, 7)
