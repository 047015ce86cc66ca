"""Predicted distributions against the discounted returns that followed, and against exact answers."""

from typing import NamedTuple, Self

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
from distq.maths.randomness import Stream, generator
from distq.maths.returns import discounted
from distq.maths.scoring import coverage, crps, transform

UNSEEN_WEIGHT = 0.01  # a state counts only if what lies beyond the episode's end is discounted below this
MOST_STATES = 2000
MOST_OUTCOMES = 50_000  # a larger table would take longer to solve than to train on


class Forecasts(NamedTuple):
    """Predictions (state, atom), and the returns (state,) that followed."""

    predicted: Distribution
    observed: Tensor

    @classmethod
    def of(cls, episodes: list[Episode]) -> Self | None:
        """Once a time limit has cut one episode it applies to all, or late states would count only where they died."""
        predicted, returns = [], []
        cuts = [(len(episode.discounts), episode.discounts[-1]) for episode in episodes if episode.discounts[-1]]
        for episode in episodes:
            known = np.arange(len(episode.rewards))
            if cuts:
                limit, gamma = min(cuts)
                known = known[gamma ** (limit - known).clip(0) < UNSEEN_WEIGHT]
            predicted += [episode.predicted[step] for step in known]
            returns += discounted(episode.rewards, episode.discounts)[known].tolist()
        if not returns:
            return None
        kept = np.linspace(0, len(returns) - 1, min(len(returns), MOST_STATES)).round().astype(int)
        atoms, probs = torch.from_numpy(np.stack([predicted[index] for index in kept])).double().unbind(1)
        return cls(Distribution(atoms, probs), torch.from_numpy(np.array(returns)[kept]))

    def transformed(self, seed: int) -> Tensor:
        uniform = torch.from_numpy(generator(seed, Stream.EVALUATION).random(len(self.observed)))
        return transform(self.predicted, self.observed, uniform)

    def figures(self, whole: bool, seed: int) -> dict[str, float]:
        """The bias, and if the `whole` distribution is meant to be right, its coverage and CRPS."""
        figures = {"bias": (self.predicted.mean() - self.observed).mean()}
        if whole:
            transformed = self.transformed(seed)
            figures["coverage_50"], figures["coverage_90"] = (
                coverage(transformed, 0.5),
                coverage(transformed, 0.9),
            )
            figures["crps"] = crps(self.predicted, self.observed).mean()
        return {f"calibration/{name}": float(value) for name, value in figures.items()}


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
        states = state_numbers(agent.spaces, agent.decode(np.stack([e.first_observation for e in episodes]))).cpu()
        actions = torch.tensor([episode.actions[0] for episode in episodes])

        def at_start(z: Distribution) -> list[Tensor]:
            return [part[states, actions] for part in z.full()]

        learned = torch.from_numpy(np.stack([episode.predicted[0] for episode in episodes])).double().unbind(1)
        true, best = at_start(self.truth.z), at_start(self.fixed_points[key].z)
        figures = {"wasserstein": wasserstein(*learned, *true)}
        if self.fixed_points[key].converged:
            figures |= {"floor": wasserstein(*best, *true), "to_fixed_point": wasserstein(*learned, *best)}
        return {f"calibration/{name}": float(value.mean()) for name, value in figures.items()}


def summarize(agent: Agent, episodes: list[Episode], exact: ExactAnswers, seed: int) -> dict[str, float]:
    """The score and calibration columns of one evaluation."""
    forecasts = Forecasts.of(episodes)
    return {
        "eval/return": float(np.mean([episode.score for episode in episodes])),
        "eval/cut": float(np.mean([episode.cut for episode in episodes])),
        **(forecasts.figures(agent.learns_distribution, seed) if forecasts else {}),
        **exact.figures(agent, episodes),
    }
