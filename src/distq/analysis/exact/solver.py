"""Iterating the projected Bellman operator, with the projections that training uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from distq.analysis.exact.mdp import MDP
from distq.envs.observations import assemble
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.heads.base import Head
from distq.heads.categorical import Categorical
from distq.heads.quantile import Quantile
from distq.heads.scalar import Scalar
from distq.heads.support import Bounds, Support
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise
from distq.policies.base import Policy
from distq.projections.linear import Linear
from distq.settings import Settings

# The policy's probabilities (state, action), given the current Z (state, action, atom).
Chooser = Callable[[Distribution], Tensor]

MOST_ATOMS = 50_000_000  # that one backup may hold


class Solution(NamedTuple):
    z: Distribution
    policy: Tensor
    iterations: int
    converged: bool

    def start_mean(self, mdp: MDP) -> float:
        return float((mdp.start[:, None] * self.policy * self.z.mean()).sum())

    def at_start(self, mdp: MDP) -> Distribution:
        """Return the distribution (atom,) of a whole episode's return."""
        atoms, probs = self.z.full()
        return Distribution(atoms, (mdp.start[:, None] * self.policy)[..., None] * probs).pooled()


def finite_mdp(settings: Settings, spaces: Spaces) -> MDP:
    """Return the MDP that a run with these settings would solve, or raise if there is none."""
    if (mdp := MDP.of(settings.env, spaces, settings.agent.gamma, settings.seed)) is None:
        raise ConfigError(f"env={settings.env.name} has no transition table `P` over numbered states that it follows")
    if settings.target.shapes_reward:
        raise ConfigError(f"target={settings.target.name} has no exact solver")
    return mdp


def chooser(policy: Policy, spaces: Spaces, data: Any) -> Chooser:
    """Return a function that applies `policy` in every state. Ties up to rounding go to the first action."""
    if policy.is_sampled:
        raise ConfigError(
            "a function that takes `rng` gives no probabilities to solve with. Use policy=table", "policy"
        )
    first, count = spaces.parts[0].starts[0], spaces.parts[0].counts[0]
    states = assemble(spaces, [torch.arange(first, first + count).view(-1, *spaces.parts[0].shape)])
    rule = policy.rule(spaces, data, torch.device("cpu"))

    def choose(z: Distribution) -> Tensor:
        scores = rule(states, z).double()
        if policy.fixed:
            return scores / scores.sum(-1, keepdim=True)
        return policy.probabilities((scores >= scores.amax(-1, keepdim=True) - 1e-9 * scores.abs().max()).double())

    return choose


@dataclass(frozen=True)
class Operator:
    """The operator applies a Bellman backup, and then the head's projection onto `grid`."""

    mdp: MDP
    head: Head
    grid: Tensor
    choose: Chooser

    @classmethod
    def from_settings(cls, settings: Settings, spaces: Spaces) -> Self:
        """Return the operator whose fixed point a run with these settings learns, if `agent.n_step` is 1."""
        head, policy = settings.head, settings.policy
        mdp = finite_mdp(settings, spaces)
        bounds = mdp.bounds()
        if bounds is None and not head.grid(Bounds(-1, 1)).equal(head.grid(Bounds(-2, 2))):
            raise ConfigError("the returns have no bound at this agent.gamma: give support.v_min and support.v_max")
        grid = head.grid(bounds or Bounds())
        if (size := mdp.reward.numel() * len(grid) * (spaces.actions if policy.fixed else 1)) > MOST_ATOMS:
            raise ConfigError(f"head.num_atoms: one backup would hold {size:,} atoms, and the limit is {MOST_ATOMS:,}")
        return cls(mdp, head, grid, chooser(policy, spaces, policy.read(spaces)))

    def clipping_bias(self, solution: Solution) -> float:
        """Return how far clipping has moved the start's mean, or 0 if that is within 1% of the grid's width."""
        target_z = self.mdp.backup(solution.z, solution.policy)
        if "support/clipped" not in (diagnostics := self.head.diagnostics(target_z, self.grid.double())):
            return 0.0
        # What is lost at each backup adds up as a reward would.
        losses = replace(self.mdp, reward=-diagnostics["support/lost_mean"][..., None].expand_as(self.mdp.reward))
        bias = expected(losses, solution.policy, tolerance=1e-4).start_mean(losses)
        return bias if abs(bias) > 0.01 * (self.grid[-1] - self.grid[0]) else 0.0

    def iterates(self) -> Iterator[Distribution]:
        """Yield Z_0, which is a return of 0, then Z_1 and so on. Each is (state, action, atom) in float64."""
        noise, grid = Noise(0), self.grid.double()
        target_z = Distribution.equal(torch.zeros(*self.mdp.shape, 1, dtype=torch.float64))
        while True:
            z = self.head.project(target_z, grid, noise)
            yield z
            target_z = self.mdp.backup(z, self.choose(z))

    def solve(self, iterations: int = 5000, tolerance: float = 1e-7) -> Solution:
        """Iterate until no atom moves by `tolerance` of the largest, and no CDF changes by that much."""
        for count, (previous, z) in enumerate(islice(pairwise(self.iterates()), iterations), 1):
            atoms_moved = (z.atoms - previous.atoms).abs().max() > tolerance * z.atoms.abs().max()
            if not atoms_moved and (z.probs - previous.probs).cumsum(-1).abs().max() <= tolerance:
                return Solution(z, self.choose(z), count, converged=True)
        return Solution(z, self.choose(z), iterations, converged=False)


def whose_fixed_point(head: Head) -> str | None:
    """Name the method whose fixed point `head.project` gives, if this head's loss has another. Else return None."""
    kind = type(head)
    owner: Any = next(base for base in kind.__mro__ if "project" in vars(base))
    if owner is Head:  # its projection is the one that minimises the quantile loss
        owner = Quantile
        if isinstance(head, Quantile) and kind.loss is Quantile.loss and head.kappa:
            return "QR-DQN's at head.kappa=0. The Huber loss has another, which is narrower"
    methods = ["loss", "extra_losses"]
    if owner is not Categorical:  # whose projection calls `target`
        methods.append("target")
    if changed := [name for name in methods if getattr(kind, name) is not getattr(owner, name)]:
        name = {Quantile: "QR-DQN", Categorical: "C51", Scalar: "DQN"}.get(owner, owner.__name__)
        return f"{name}'s, since {kind.__name__} has its own {changed[0]}() and no project() to go with it"
    return None


def expected(mdp: MDP, policy: Tensor, tolerance: float = 1e-7) -> Solution:
    """Return the Q of `policy` (state, action), which no projection has moved."""
    return Operator(mdp, Scalar(), torch.zeros(1), lambda z: policy).solve(tolerance=tolerance)


def truth(mdp: MDP, choose: Chooser, needs_distribution: bool = False) -> Solution | None:
    """Return the policy's Z on a grid fine enough to stand for the true one, or None if it has no fixed point."""
    head = Quantile(num_atoms=200) if needs_distribution else Scalar()
    solution = Operator(mdp, head, head.grid(Bounds()), choose).solve()
    return true_returns(mdp, solution.policy) if solution.converged else None


def true_returns(mdp: MDP, policy: Tensor) -> Solution | None:
    """Return the Z of `policy` (state, action) on a fine grid, or None if it is unbounded or does not converge."""
    if (bounds := mdp.bounds(policy)) is None:
        return None
    atoms = min(max(400_000 // mdp.reward.numel(), 201), 2001)
    support = Support(v_min=bounds.low, v_max=bounds.high if bounds.high > bounds.low else 1)
    head = Categorical(num_atoms=atoms, support=support, projection=Linear())
    solution = Operator(mdp, head, head.grid(bounds), lambda z: policy).solve(tolerance=1e-5)
    return solution if solution.converged else None
