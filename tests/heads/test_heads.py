from math import cos, log, pi

import pytest
import torch
from support.running import checked
from torch import tensor

from distq import project
from distq.heads.implicit import QuantileFunction
from distq.heads.support import Bounds, Support
from distq.maths.distribution import Distribution
from distq.networks.layers import Layers
from distq.networks.network import Prediction


def head(overrides):
    return checked(overrides).settings.head


def test_zero_is_a_bound_and_not_unset():
    assert head("env=acrobot support=symmetric support.v_max=5 support.v_min=0").grid(Bounds())[[0, -1]].tolist() == [
        0,
        5,
    ]


def test_both_bounds_turn_auto_off():
    assert Support(v_min=-1, v_max=3).bounds(Bounds(-50, 50)) == (-1, 3)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("low", "high"), [(0, 7), (-7, 0), (-2, 7)])
def test_auto_holds_the_returns_snugly_at_any_scale_and_sign(scale, low, high):
    bounds = Support().bounds(Bounds(low * scale, high * scale))
    assert 1.32 * low * scale <= bounds.low <= low * scale
    assert high * scale <= bounds.high <= 1.32 * high * scale


def test_symlog_is_dense_near_zero_and_keeps_the_mean():
    grid = Support(v_min=-99, v_max=99, spacing="symlog").atoms(5, Bounds())
    assert grid.tolist() == pytest.approx([-99, -9, 0, 9, 99])
    assert (project(tensor([54.0]), tensor([1.0]), grid) @ grid).item() == pytest.approx(54)


def test_clipped_mass_counts_only_what_is_outside():
    moved = Distribution(tensor([-1.0, 0, 100, 103]), tensor([0.1, 0.2, 0.3, 0.4]))
    figures = head("head=c51").diagnostics(moved, tensor([0.0, 50, 100]))
    assert {name: value.item() for name, value in figures.items()} == pytest.approx(
        {"support/clipped": 0.5, "support/lost_mean": 1.1}
    )


@pytest.mark.parametrize(
    ("overrides", "values", "grid", "target", "expected"),
    [
        ("head=c51", [0.0, 0], [0.0, 1], [0.25, 0.75], 0.25 * log(0.5) + 0.75 * log(1.5)),  # KL
        ("head=qr head.kappa=1", [0.0, 1], [0.25, 0.75], [2.0, 4], 1.75),  # the loss
        ("head=iqn", [0.0, 5], [0.1, 0.6], [2.0], 0.1 * 2 + 0.4 * 3),  # the loss, at the levels that were drawn
        ("head=dqn", [1.0], [0.0], [4.0], 3),  # the TD error's size
    ],
)
def test_each_head_has_its_own_priority(overrides, values, grid, target, expected):
    assert head(overrides).priority(Prediction(tensor(values), tensor(grid)), tensor(target)).item() == pytest.approx(
        expected
    )


def test_iqn_gates_the_features_with_cosines_of_the_level():
    function = QuantileFunction(1, Layers(actions=1), cosines=2).requires_grad_(False)
    for name, parameter in function.named_parameters():
        parameter.fill_(0 if name.endswith("bias") else 1)
    prediction = function(tensor([[3.0]]), tensor([0.25, 0.5]), None)
    assert prediction.values.flatten().tolist() == pytest.approx([3 * (1 + cos(pi / 4)), 3])


def test_iqn_weighs_each_error_by_the_level_that_was_drawn():
    loss = head("head=iqn head.kappa=0").loss(Prediction(tensor([0.0, 5]), tensor([0.1, 0.6])), tensor([2.0]))
    assert loss.item() == pytest.approx(0.1 * 2 + 0.4 * 3)


def test_fqfs_fraction_loss_has_the_gradient_of_the_wasserstein_distance():
    def staircase(logits):
        """FQF's view of the quantile function τ³."""
        widths = logits.softmax(-1)
        edges = widths.cumsum(-1)
        return widths, edges, edges - widths / 2

    logits = tensor([[0.3, -1, 0.5]], dtype=torch.float64, requires_grad=True)
    widths, edges, levels = staircase(logits)
    extras = {"log_widths": widths.log(), "at_edges": edges[:, :-1].detach() ** 3}
    loss = head("head=fqf").extra_losses(Prediction(levels**3, levels, extras), None, None)["fractions"]
    widths, edges, levels = staircase(logits)
    distance = (edges**4 + (edges - widths) ** 4 - 2 * levels**4).sum() / 4  # the integral of |τ³ − its step|
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (loss, distance)))


def test_fqf_weighs_each_target_by_its_fraction():
    target = tensor([[[0.0, 10]], [[0.9, 0.1]]])
    loss = head("head=fqf head.kappa=0").loss(Prediction(tensor([[1.0]]), tensor([[0.5]])), target)
    assert loss.item() == pytest.approx(0.5 * (0.9 * 1 + 0.1 * 9))
