"""An ensemble of quantile heads, of which one is picked to act for each episode (Osband et al. 2016).

python examples/ensemble.py +head.members=5
"""

import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn

import distq
from distq.exploration.base import Decision, Exploration, Situation
from distq.heads.quantile import Quantile
from distq.maths.losses import quantile_loss
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import Prediction


class Members(nn.Module):
    """Z is the members' average. Each member's own quantiles go along as an extra, (batch, action, member × atom)."""

    def __init__(self, inputs: int, members: int, atoms: int, layers: Layers) -> None:
        super().__init__()
        self.members = nn.ModuleList(layers.action_values(inputs, atoms) for _ in range(members))

    def forward(self, features: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        quantiles = torch.stack([member(features, noise) for member in self.members], 2)
        return Prediction(quantiles.mean(2), grid, {"members": quantiles.flatten(2)})


class Ensemble(Quantile):
    """The members share one target, and differ by their initial weights."""

    outputs_atoms = True  # so that Z stays put when the returns' scale moves

    members: int = 5

    def output_layer(self, inputs: int, layers: Layers) -> nn.Module:
        return Members(inputs, self.members, self.num_atoms, layers)

    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        quantiles = prediction.extras["members"].unflatten(1, (self.members, -1))
        return quantile_loss(quantiles, target[:, None], kappa=0).mean(1)


class MemberPerEpisode(Exploration):
    def choose(self, situation: Situation, decide: Callable[[], Decision]) -> Tensor:
        decision = decide()
        q = decision.extras["members"].unflatten(2, (-1, decision.atoms.shape[2])).mean(3)  # (env, action, member)
        members = situation.state.setdefault("members", [0] * situation.envs)
        for env in situation.episode_start.nonzero()[0]:
            members[env] = int(situation.rng.integers(q.shape[2]))
        return q[range(situation.envs), :, members].masked_fill(decision.scores.isinf(), -torch.inf).argmax(1)


if __name__ == "__main__":
    head = ["head=qr", "head._target_=ensemble.Ensemble", "head.name=ensemble"]
    exploration = ["exploration._target_=ensemble.MemberPerEpisode", "exploration.name=member_per_episode"]
    agent = distq.train(*head, *exploration, *sys.argv[1:])
