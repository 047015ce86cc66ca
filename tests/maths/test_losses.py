import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor
from torch.testing import assert_close

from distq import quantile_loss
from distq.maths.distribution import Distribution, midpoints
from distq.maths.losses import cross_entropy, pairwise_quantile_loss


def over_all_pairs(quantiles, targets, kappa):
    return pairwise_quantile_loss(
        quantiles, midpoints(quantiles.shape[-1], quantiles), Distribution.equal(targets), kappa
    )


def test_cross_entropy_survives_a_vanishing_probability():
    logits = tensor([0.0, -200], requires_grad=True)
    loss = cross_entropy(logits, tensor([0.5, 0.5]))
    loss.backward()
    assert (loss.item(), logits.grad.tolist()) == (100, [0.5, -0.5])


@pytest.mark.parametrize(("kappa", "expected"), [(1, 1.75), (0, 2.25), (2, 1.34375)])
def test_quantile_loss_by_hand(kappa, expected):
    assert quantile_loss(tensor([0.0, 1]), tensor([2.0, 4]), kappa).item() == expected
    assert over_all_pairs(tensor([0.0, 1]), tensor([2.0, 4]), kappa).item() == expected
    assert quantile_loss(tensor([0, 1]), tensor([2, 4]), kappa).item() == expected


@given(
    st.integers(0, 10**6),
    st.integers(1, 20),
    st.integers(1, 20),
    st.sampled_from([0, 1e-3, 1, 7]),
    st.sampled_from([0, 1e4]),
)
def test_the_sorted_loss_and_its_gradient_are_those_over_all_pairs(seed, count, targets, kappa, offset):
    random = np.random.default_rng(seed)
    quantiles = tensor(offset + 3 * random.normal(size=(2, 3, count)), requires_grad=True)
    targets = tensor(offset + 3 * random.normal(size=(2, 3, targets)))
    found, expected = quantile_loss(quantiles, targets, kappa), over_all_pairs(quantiles, targets, kappa)
    assert_close(found, expected, atol=1e-6, rtol=1e-6)
    assert_close(*(torch.autograd.grad(loss.sum(), quantiles) for loss in (found, expected)), atol=1e-6, rtol=1e-6)


@given(
    st.integers(0, 10**6),
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([0, 1e-3, 1, 7]),
    st.sampled_from([0, 1e4]),
    st.sampled_from([0, 5]),
)
def test_the_compiled_loss_is_the_float64_one(seed, count, targets, kappa, offset, decimals):
    random = np.random.default_rng(seed)
    quantiles, targets = (
        tensor(offset + random.normal(0, 3, (2, 3, size)).round(decimals)).float()  # no decimals, so many ties
        for size in (count, targets)
    )
    levels = tensor(random.random((2, 1, count))).float()
    quantiles.requires_grad_()
    found = quantile_loss(quantiles, targets, kappa, levels)
    expected = quantile_loss(quantiles.double(), targets.double(), kappa, levels).float()
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(loss.sum(), quantiles) for loss in (found, expected)))


@pytest.mark.parametrize("kappa", [0, 1])
@pytest.mark.parametrize("broken", [torch.nan, torch.inf, -torch.inf])
def test_a_number_that_is_not_finite_spoils_only_its_own_sample(kappa, broken):
    quantiles, targets = tensor([[0.0, broken], [0, 1], [0, 1]]), tensor([[2.0, 4], [broken, 4], [2, 4]])
    assert quantile_loss(quantiles, targets, kappa).isfinite().tolist() == [False, False, True]


def test_quantile_loss_takes_more_atoms_than_pairs_would_fit_in_memory():
    levels = (torch.arange(200_000) + 0.5) / 200_000
    # For a uniform variable the loss at level τ is τ(1 − τ)/2, whose mean is 1/12.
    assert quantile_loss(levels, levels, 0).item() == pytest.approx(200_000 / 12, rel=1e-4)


def test_quantile_loss_leaves_its_targets_as_they_were():
    targets = tensor([4.0, 2])
    quantile_loss(tensor([0.0, 1]), targets, 1)
    assert targets.tolist() == [4, 2]
