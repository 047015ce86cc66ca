"""Adam for a pack."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from distq.networks.network import Network


class PackAdam(torch.optim.Adam):
    """Each member's row of weights is one parameter, with its own moments, rate and gradient clipping."""

    def __init__(self, network: Network, rates: Sequence[float], eps: float, max_norm: float | None) -> None:
        self.weights, self.max_norm = list(network.parameters()), max_norm
        self.gradient = torch.zeros_like(network.flat)
        self.pieces = network.views(self.gradient)
        self.rows = [nn.Parameter(row) for row in network.flat]
        distinct = list(dict.fromkeys(rates))
        self.full_rates = network.flat.new_tensor(distinct)
        self.rates = self.full_rates.clone()  # tensors, so that a captured update sees them change
        groups = [
            {"params": [row for row, own in zip(self.rows, rates, strict=True) if own == rate], "lr": current}
            for rate, current in zip(distinct, self.rates, strict=True)
        ]
        super().__init__(groups, eps=eps, fused=True, capturable=network.flat.is_cuda)
        for row, gradient in zip(self.rows, self.gradient, strict=True):
            row.grad = gradient
            moments = {"exp_avg": torch.zeros_like(row), "exp_avg_sq": torch.zeros_like(row)}
            self.state[row] = {"step": row.new_zeros(()), **moments}

    def descend(self, loss: Tensor) -> None:
        """One step on `loss` (member,). Members share no weights, so the sum's gradient is each one's own."""
        for piece, gradient in zip(self.pieces, torch.autograd.grad(loss.sum(), self.weights), strict=True):
            piece.copy_(gradient)
        if self.max_norm is not None:
            norm = torch.linalg.vector_norm(self.gradient, dim=1, keepdim=True)
            self.gradient *= (self.max_norm / norm).clamp(max=1)
        self.step()

    def scale_rates(self, factor: float) -> None:
        torch.mul(self.full_rates, factor, out=self.rates)

    def member_state(self, member: int) -> dict[str, Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.state[self.rows[member]].items()}

    def load_member_state(self, member: int, state: dict[str, Tensor]) -> None:
        for name, value in self.state[self.rows[member]].items():
            value.copy_(state[name])
