"""The theory's main results, computed with the code that training uses."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from distq.analysis.exact.mdp import MDP
from distq.analysis.exact.solver import Operator
from distq.heads.base import Head
from distq.heads.categorical import Categorical
from distq.heads.quantile import Quantile
from distq.heads.support import Bounds, Support
from distq.maths.distances import cramer, kl_divergence, wasserstein, wasserstein_inf
from distq.maths.distribution import Distribution, midpoints
from distq.maths.losses import quantile_loss
from distq.maths.randomness import Noise
from distq.projections.hl_gauss import HLGauss
from distq.projections.linear import Linear
from distq.projections.nearest import Nearest
from distq.projections.stochastic import Stochastic
from distq.projections.two_hot import TwoHot

Distance = Callable[[Distribution, Distribution], Tensor]


def _mdp(table: list[list[Any]], gamma: float) -> MDP:
    return MDP.from_table(table, gamma, torch.eye(len(table))[0])


def _doubles(*rows: Any) -> Tensor:
    return torch.tensor(rows, dtype=torch.float64)


def contraction(gamma: float, seed: int = 0, iterations: int = 10) -> dict[str, list[float]]:
    """Return the largest distance between two Zs as each operator is applied to zs, on a random MDP and policy."""
    generator = torch.Generator().manual_seed(seed)

    def random(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float64)

    table = [
        [[(p, int(4 * to), r, False) for p, to, r in outcomes] for outcomes in state]
        for state in random(4, 2, 2, 3).tolist()
    ]
    mdp, policy = _mdp(table, gamma), torch.eye(2)[(2 * random(4)).long()]
    highest = 1 / (1 - gamma)
    pair = [Distribution.equal(highest * (shift + random(4, 2, 21)) / 2) for shift in (0, 1)]

    def distances(head: Head | None, distance: Distance) -> list[float]:
        def project(z: Distribution) -> Distribution:
            return z if head is None else head.project(z, head.grid(Bounds()).double(), Noise(seed))

        largest, zs = [], [project(z) for z in pair]
        for _ in range(iterations + 1):
            largest.append(float(distance(*zs).max()))
            zs = [project(mdp.backup(z, policy)) for z in zs]
        return largest

    linear = Categorical(num_atoms=21, support=Support(v_min=0, v_max=highest), projection=Linear())
    return {
        "unprojected, W1": distances(None, lambda a, b: wasserstein(*a, *b)),
        "linear projection, Cramér": distances(linear, lambda a, b: cramer(*a, *b)),
        "quantile projection, W∞": distances(Quantile(num_atoms=21), lambda a, b: wasserstein_inf(a.atoms, b.atoms)),
    }


def kl_does_not_shrink(gamma: float, iterations: int = 10) -> dict[str, list[float]]:
    """Return KL and W1 by iteration, in one state that pays nothing: the atoms move, and their probabilities stay."""
    mdp, policy = _mdp([[[(1, 0, 0, False)]]], gamma), torch.ones(1, 1)
    zs = [Distribution(_doubles([[0, 1]]), _doubles([probs])) for probs in ([0.5, 0.5], [0.9, 0.1])]
    distances: dict[str, list[float]] = {"KL": [], "W1": []}
    for _ in range(iterations + 1):
        distances["KL"].append(float(kl_divergence(zs[0].probs, zs[1].probs)))
        distances["W1"].append(float(wasserstein(*zs[0], *zs[1])))
        zs = [mdp.backup(z, policy) for z in zs]
    return distances


def control_expands(epsilon: float) -> tuple[float, float]:
    """Return the largest W1 to Z* before and after one greedy update (Bellemare et al. 2017, figure 2)."""
    onwards, gamble = [(1, 1, 0, False)], [(0.5, 1, epsilon - 1, True), (0.5, 1, epsilon + 1, True)]
    mdp = _mdp([[onwards, onwards], [[(1, 1, 0, True)], gamble]], gamma=1)
    wide = [epsilon - 1, epsilon + 1]
    optimal = Distribution.equal(_doubles([wide, wide], [[0, 0], wide]))
    z = Distribution.equal(_doubles([wide, wide], [[0, 0], [-epsilon - 1, -epsilon + 1]]))
    updated = mdp.backup(z, torch.eye(2)[z.mean().argmax(-1)])
    return float(wasserstein(*z, *optimal).max()), float(wasserstein(*updated, *optimal).max())


def projection_errors(counts: Sequence[int]) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """Return each fixed point's W1 to the truth, which is uniform on [0, 2], and the error of its mean.

    The grid overhangs the truth, so that no atom lands on a lucky value. What learns no distribution has no W1.
    """
    mdp = _mdp([[[(0.5, 0, 0, False), (0.5, 0, 1, False)]]], gamma=0.5)
    uniform, support = Distribution.equal(2 * midpoints(20_000).double()), Support(v_min=-0.17, v_max=2.31)
    projections = {
        "linear": Linear(),
        "nearest": Nearest(),
        "stochastic": Stochastic(),
        "two_hot": TwoHot(),
        "hl_gauss": HLGauss(),
    }
    distances: dict[str, list[float]] = {}
    mean_errors: dict[str, list[float]] = {}
    for count in counts:
        heads: dict[str, Head] = {
            name: Categorical(num_atoms=count, support=support, projection=kind) for name, kind in projections.items()
        }
        for name, head in (heads | {"quantile": Quantile(num_atoms=count)}).items():
            z = Operator(mdp, head, head.grid(Bounds()), lambda z: torch.ones(1, 1)).solve(60, 1e-12).z
            mean_errors.setdefault(name, []).append(abs(float(z.mean()) - 1))
            if head.learns_distribution:
                distances.setdefault(name, []).append(float(wasserstein(*z, *uniform)))
    return distances, mean_errors


def descend(loss: Callable[[Tensor, Tensor], Tensor], count: int, steps: int = 1000) -> Tensor:
    """Return the path (step, `count`) of SGD on `loss(θ, samples)`, where samples are exponential with mean 1."""
    generator, theta, path = torch.Generator().manual_seed(0), torch.zeros(count, requires_grad=True), []
    for step in range(steps):
        (gradient,) = torch.autograd.grad(loss(theta, torch.empty(256).exponential_(generator=generator)), theta)
        theta.data -= 0.3 * (1 - step / steps) ** 2 * gradient
        path.append(theta.detach().clone())
    return torch.stack(path)


def find_median() -> Tensor:
    return descend(lambda theta, samples: (samples - theta).abs().mean(), 1)


def find_quantiles(kappa: float, count: int = 5) -> Tensor:
    return descend(lambda theta, samples: quantile_loss(theta, samples, kappa), count)
