"""The matrix products of a pack's linear layers. A member's result has the same bits in any pack."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from distq.networks import onednn

LINE = 16  # floats in a cache line
LARGE = 500_000  # multiplications for one member, from which oneDNN repays the time that it takes to start
WIDE = 250_000  # weights, from which reading them is most of what one row costs
BAGS = 4  # the parts of such a row, which threads can share


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """(member, batch, in) @ (member, in, out) + (member, 1, out)."""
    (members, rows, inputs), outputs = x.shape, weight.shape[2]
    if not x.is_cpu:
        return torch.baddbmm(bias, x, weight)
    plain = not torch.is_autocast_enabled("cpu")
    if plain and rows == 1 and inputs * outputs >= WIDE and not torch.is_grad_enabled():
        return torch.ops.distq.sparse_product(x, weight) + bias
    if plain and rows * inputs * outputs >= LARGE and onednn.is_faster():
        return onednn.Product.apply(x, weight).add_(bias)
    # BLAS rounds by memory alignment, so it must not be given a member whose rows start off a line.
    # With one input or output, it also gives a lone member another kernel than a pack.
    aligned = min(inputs, outputs) > 1 and not any(n % LINE for n in (rows * inputs, rows * outputs, inputs * outputs))
    if not aligned and rows == 1:
        return (x.mT * weight).sum(1, keepdim=True) + bias
    if not aligned and members > 1:
        # The clone gives each member aligned inputs, and the product with 1 an aligned gradient.
        apart = zip(bias.split(1), x.split(1), weight.split(1), strict=True)
        return torch.cat([torch.baddbmm(b, own.clone(), w) * 1 for b, own, w in apart])
    return torch.baddbmm(bias, x, weight)


def _sparse_product(x: Tensor, weight: Tensor) -> Tensor:
    """One row times `weight`, without reading the weights of inputs that a ReLU has zeroed."""
    products = []
    for row, own in zip(x[:, 0], weight, strict=True):
        used = row.nonzero()[:, 0]
        starts = torch.arange(BAGS) * (len(used) // BAGS)
        products.append(embedding_bag(used, own, starts, mode="sum", per_sample_weights=row[used]))
    return torch.stack(products).sum(1, keepdim=True)


# As an operator it can be recorded, although its work depends on the data.
torch.library.define("distq::sparse_product", "(Tensor x, Tensor weight) -> Tensor")
torch.library.impl("distq::sparse_product", "cpu", _sparse_product)
torch.library.register_fake("distq::sparse_product", lambda x, weight: x @ weight)
