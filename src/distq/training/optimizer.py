"""Adam for a pack."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from distq.networks.network import Network, padded

MOMENTS = ("exp_avg", "exp_avg_sq")


class PackAdam(torch.optim.Adam):
    """Each member has its own moments, rate and gradient clipping. Neighbours with one rate share a kernel."""

    def __init__(self, network: Network, rates: Sequence[float], eps: float, max_norm: float | None) -> None:
        self.weights, self.max_norm = list(network.parameters()), max_norm
        self.moments = {name: [torch.zeros_like(block) for block in network.blocks] for name in MOMENTS}
        neighbours = [(rate, len(list(same))) for rate, same in groupby(rates)]
        self.counts = [count for _, count in neighbours]
        self.full_rates = network.flat.new_tensor([rate for rate, _ in neighbours])
        self.rates = self.full_rates.clone()  # tensors, so that a captured update sees them change
        self.pieces = [nn.Parameter(piece) for piece in self._cut(network.blocks)]
        groups = [{"params": self.pieces[first :: len(self.rates)], "lr": own} for first, own in enumerate(self.rates)]
        super().__init__(groups, eps=eps, fused=True, capturable=network.flat.is_cuda)
        for piece, *moments in zip(self.pieces, *map(self._cut, self.moments.values()), strict=True):
            self.state[piece] = {"step": piece.new_zeros(()), **dict(zip(MOMENTS, moments, strict=True))}

    def descend(self, loss: Tensor) -> None:
        """One step on `loss` (member,). Members share no weights, so the sum's gradient is each one's own."""
        gradients = [padded(gradient) for gradient in torch.autograd.grad(loss.sum(), self.weights)]
        if self.max_norm is not None:
            norm = vector_norm(torch.stack([vector_norm(gradient, dim=1) for gradient in gradients], 1), dim=1)
            scale = (self.max_norm / norm).clamp(max=1)[:, None]
            gradients = [gradient * scale for gradient in gradients]
        for piece, gradient in zip(self.pieces, self._cut(gradients), strict=True):
            piece.grad = gradient
        self.step()

    def scale_rates(self, factor: float) -> None:
        torch.mul(self.full_rates, factor, out=self.rates)

    def member_state(self, member: int) -> dict[str, Tensor]:
        rows = {name: torch.cat([block[member] for block in blocks]).cpu() for name, blocks in self.moments.items()}
        return {"step": self.state[self.pieces[0]]["step"].to("cpu", copy=True), **rows}

    def load_member_state(self, member: int, state: dict[str, Tensor]) -> None:
        for piece in self.pieces:  # a pack's members have all made as many steps
            self.state[piece]["step"].copy_(state["step"])
        for name, blocks in self.moments.items():
            for block, row in zip(blocks, state[name].split([block.shape[1] for block in blocks]), strict=True):
                block[member] = row

    def _cut(self, blocks: Sequence[Tensor]) -> list[Tensor]:
        return [piece for block in blocks for piece in block.split(self.counts)]
