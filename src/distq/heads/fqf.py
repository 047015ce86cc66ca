"""FQF (Yang, Zhao, Lin, Qin, Bian and Liu 2019)."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from distq.component import Number
from distq.heads.implicit import Implicit, QuantileFunction
from distq.heads.quantile import Quantile
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import Prediction


class FullyParameterized(Implicit):
    """IQN's quantile function, at levels that a second layer learns. Each atom weighs the width of its fraction."""

    capturable = True
    draws_grid: ClassVar[bool] = False
    outputs_atoms: ClassVar[bool] = True
    tuned_as: ClassVar[tuple[str, ...]] = ("fqf", "iqn")

    fraction_lr: Number = Field(1e-4, ge=0)
    entropy_bonus: Number = Field(1e-3, ge=0)

    @classmethod
    def atoms_for_tail(cls, alpha: float) -> int:
        """Return as many atoms as QR-DQN needs, since the learned fractions need not be dense in the tail."""
        return Quantile.atoms_for_tail(alpha)

    @property
    def has_equal_atoms(self) -> bool:
        """Return False: the paper weighs the target's atoms equally, which misrepresents the Z that they stand for."""
        return False

    def output_layer(self, inputs: int, layers: Layers) -> nn.Module:
        function = QuantileFunction(inputs, layers, self.cosines, self.gate_width)
        return ProposedQuantiles(inputs, self.num_atoms, function)

    def activations(self, width: int, actions: int) -> int:
        """Estimate IQN's activations twice, for the levels and the edges, plus those of the pairwise loss."""
        return 2 * super().activations(width, actions) + self.num_atoms**2

    def learning_rates(self) -> dict[str, float]:
        return {"proposal": self.fraction_lr}

    def distribution(self, prediction: Prediction) -> Distribution:
        return Distribution(prediction.values, prediction.extras["log_widths"].detach().exp())

    def extra_losses(self, prediction: Prediction, target: Tensor, step: Tensor) -> dict[str, Tensor]:
        """Return the entropy bonus, and a loss with W1's gradient in the fractions' edges (proposition 1)."""
        atoms = prediction.values.detach()
        edges = prediction.extras["log_widths"].exp().cumsum(-1)[:, :-1]
        slope = 2 * prediction.extras["at_edges"] - atoms[:, :-1] - atoms[:, 1:]
        return {"fractions": (slope * edges).sum(-1), "entropy": -self.entropy_bonus * _entropy(prediction)}

    def metrics(self, prediction: Prediction, target: Tensor) -> dict[str, Tensor]:
        return {"fqf/entropy": _entropy(prediction)}


class ProposedQuantiles(nn.Module):
    def __init__(self, inputs: int, count: int, function: QuantileFunction) -> None:
        super().__init__()
        self.function, self.proposal = function, nn.Linear(inputs, count)
        nn.init.zeros_(self.proposal.weight)  # so that the fractions start equal
        nn.init.zeros_(self.proposal.bias)

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        log_widths = self.proposal(features.detach()).float().log_softmax(-1)
        widths = log_widths.detach().exp()
        edges = widths.cumsum(-1)
        levels, extras = edges - widths / 2, {"log_widths": log_widths[:, None]}
        if not self.training:
            return Prediction(self.function.quantiles(features, levels, noise), levels[:, None], extras)
        # In one pass, so that noisy layers give both the same weights.
        both = self.function.quantiles(features, torch.cat([levels, edges[:, :-1]], 1), noise)
        atoms, at_edges = both.split([len(grid), len(grid) - 1], -1)
        return Prediction(atoms, levels[:, None], extras | {"at_edges": at_edges.detach()})


def _entropy(prediction: Prediction) -> Tensor:
    log_widths = prediction.extras["log_widths"]
    return -(log_widths.exp() * log_widths).sum(-1)
