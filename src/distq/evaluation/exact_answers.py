"""Predicted distributions against the exact ones of a finite MDP."""

import numpy as np
import torch
from torch import Tensor

from distq.agent.agent import Agent
from distq.envs.observations import state_numbers
from distq.evaluation.play import Episode
from distq.exact.mdp import MDP
from distq.exact.solver import Operator, Solution, chooser, truth
from distq.maths.distances import wasserstein
from distq.maths.distribution import Distribution

MOST_OUTCOMES = 50_000  # a larger table would take longer to solve than to train on


class ExactAnswers:
    """Solves one pack's MDP once, and once more for each grid that its members use."""

    def __init__(self, agent: Agent) -> None:
        self.truth: Solution | None = None
        self.fixed_points: dict[bytes, Solution] = {}
        mdp = MDP.of(agent.settings.env, agent.spaces, agent.settings.agent.gamma, agent.settings.seed)
        comparable = agent.learns_distribution and not agent.settings.biases_z
        if mdp is not None and comparable and mdp.reward.numel() <= MOST_OUTCOMES:
            self.mdp, self.choose = mdp, chooser(agent.policy, agent.spaces, agent.saved["policy"])
            self.truth = truth(mdp, self.choose, agent.policy.needs_distribution)

    def figures(self, agent: Agent, episodes: list[Episode]) -> dict[str, float]:
        """W1 at the episodes' first states and actions, between the agent, the truth and the head's fixed point."""
        if self.truth is None:
            return {}
        grid = agent.saved["grid"]
        if (key := grid.numpy().tobytes()) not in self.fixed_points:
            self.fixed_points[key] = Operator(self.mdp, agent.head, grid, self.choose).solve(1500, 1e-5)
        learned = predicted_at_start(episodes)
        true, best = (_at_start(each.z, agent, episodes) for each in (self.truth, self.fixed_points[key]))
        figures: dict[str, Tensor] = {"wasserstein": wasserstein(*learned, *true)}
        if self.fixed_points[key].converged:
            figures |= {"floor": wasserstein(*best, *true), "to_fixed_point": wasserstein(*learned, *best)}
        return {f"calibration/{name}": float(value.mean()) for name, value in figures.items()}

    def at_start(self, agent: Agent, episodes: list[Episode]) -> Distribution | None:
        """The true Z (episode, atom) of each episode's first state and action, if it is known."""
        return None if self.truth is None else _at_start(self.truth.z, agent, episodes)


def predicted_at_start(episodes: list[Episode]) -> Distribution:
    return Distribution(*torch.from_numpy(np.stack([each.predicted[0] for each in episodes])).double().unbind(1))


def _at_start(z: Distribution, agent: Agent, episodes: list[Episode]) -> Distribution:
    states = state_numbers(agent.spaces, agent.decode(np.stack([each.first_observation for each in episodes]))).cpu()
    actions = torch.tensor([episode.actions[0] for episode in episodes])
    return Distribution(*(part[states, actions] for part in z.full()))
