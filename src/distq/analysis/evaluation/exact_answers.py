"""Predicted distributions against the exact ones of a finite MDP."""

import numpy as np
import torch
from torch import Tensor

from distq.agent.agent import Agent
from distq.analysis.evaluation.play import Episode, stack_predictions
from distq.analysis.exact.mdp import MDP
from distq.analysis.exact.risk import Shortfall, least_shortfall, played_returns
from distq.analysis.exact.solver import Operator, Solution, chooser, truth, whose_fixed_point
from distq.envs.observations import assemble, state_numbers
from distq.maths.distances import wasserstein
from distq.maths.distribution import Distribution

MOST_OUTCOMES = 50_000  # a larger table would take longer to solve than to train on


class ExactAnswers:
    """Solves one pack's MDP once, and once more for each grid that its members use."""

    def __init__(self, agent: Agent) -> None:
        self.truth: Solution | None = None
        self.shortfall: Shortfall | None = None
        self.fixed_points: dict[bytes, Solution] = {}
        mdp = MDP.of(agent.settings.eval_env, agent.spaces, agent.settings.agent.gamma, agent.settings.seed)
        comparable = agent.learns_distribution and not agent.settings.biases_z and not agent.policy.is_sampled
        if mdp is None or mdp.reward.numel() > MOST_OUTCOMES:
            return
        self.mdp = mdp
        if hasattr(agent.policy, "alpha"):
            self.shortfall = least_shortfall(mdp)
        if comparable and not agent.policy.has_threshold:
            self.choose = chooser(agent.policy, agent.spaces, agent.saved["policy"])
            self.truth = truth(mdp, self.choose, agent.policy.needs_distribution)

    def risk_metrics(self, agent: Agent) -> dict[str, float]:
        """Return the best CVaR at the policy's α, and the agent's own if all its episodes can be followed."""
        if self.shortfall is None:
            return {}
        alpha, part = getattr(agent.policy, "alpha", 1.0), agent.spaces.parts[0]

        def act(states: Tensor, previous: Tensor, rewards: Tensor) -> tuple[Tensor, Tensor]:
            observation = assemble(agent.spaces, [(states + part.starts[0]).view(-1, *part.shape).to(agent.device)])
            thresholds = agent.threshold(observation, previous, rewards) if agent.policy.has_threshold else None
            actions = agent.decide(observation, agent.noise, thresholds)[0].cpu()
            return actions, torch.zeros_like(previous) if thresholds is None else thresholds.cpu()

        risk = {"risk/best_cvar": self.shortfall.best_cvar(alpha)[0]}
        if (returns := played_returns(self.mdp, act)) is not None:
            risk |= {"risk/cvar": float(returns.cvar(alpha)), "risk/mean": float(returns.mean())}
        return risk

    def metrics(self, agent: Agent, episodes: list[Episode]) -> dict[str, float]:
        """Return the W1 distances between the learned Z, the true Z and the head's fixed point, at the start."""
        if self.truth is None:
            return {}
        grid = agent.saved["grid"]
        if (key := grid.numpy().tobytes()) not in self.fixed_points:
            self.fixed_points[key] = Operator(self.mdp, agent.head, grid, self.choose).solve(1500, 1e-5)
        learned = stack_predictions([episode.predicted[0] for episode in episodes])
        true, fixed_point = (
            _at_start(solution.z, agent, episodes) for solution in (self.truth, self.fixed_points[key])
        )
        distances: dict[str, Tensor] = {"wasserstein": wasserstein(*learned, *true)}
        if self.fixed_points[key].converged and not whose_fixed_point(agent.head):
            distances |= {
                "floor": wasserstein(*fixed_point, *true),
                "to_fixed_point": wasserstein(*learned, *fixed_point),
            }
        return {f"calibration/{name}": float(value.mean()) for name, value in distances.items()}

    def at_start(self, agent: Agent, episodes: list[Episode]) -> Distribution | None:
        """Return the true Z (episode, atom) of each episode's first state and action, if it is known."""
        return None if self.truth is None else _at_start(self.truth.z, agent, episodes)


def _at_start(z: Distribution, agent: Agent, episodes: list[Episode]) -> Distribution:
    observations = agent.decode(np.stack([episode.first_observation for episode in episodes]))
    states = state_numbers(agent.spaces, observations).cpu()
    actions = torch.tensor([episode.actions[0] for episode in episodes])
    return Distribution(*(part[states, actions] for part in z.full()))
