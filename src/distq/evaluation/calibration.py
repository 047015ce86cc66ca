"""Predicted distributions against the discounted returns that followed."""

from statistics import median_low
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from distq.evaluation.play import Episode, steps_to_know
from distq.maths.distribution import Distribution
from distq.maths.randomness import Stream, generator
from distq.maths.returns import discounted
from distq.maths.scoring import coverage, crps, transform
from distq.settings import Settings

MOST_STATES = 2000


class Forecasts(NamedTuple):
    """Predictions (state, atom), and the returns (state,) that followed."""

    predicted: Distribution
    observed: Tensor

    @classmethod
    def of(cls, episodes: list[Episode], first_steps: int | None = None) -> Self | None:
        """Of each episode's `first_steps` states: by default twice the median length, so a stuck game weighs little.

        Whether a state counts never depends on what followed it, which would select for some outcomes. So once a
        time limit has cut one episode it applies to all, or late states would count only where they died.
        """
        counted: float = first_steps or 2 * median_low(len(episode.rewards) for episode in episodes)
        for episode in episodes:
            if gamma := episode.discounts[-1]:
                counted = min(counted, len(episode.discounts) + 1 - steps_to_know(gamma))
        if counted < 1:
            return None
        predicted, returns = [], []
        for episode in episodes:
            atoms, probs = episode.predicted[-1]  # its mean stands for the last hundredth of a return that was cut
            predicted += episode.predicted[: int(counted)]
            returns += discounted(episode.rewards, episode.discounts, float(atoms @ probs))[: int(counted)].tolist()
        kept = np.linspace(0, len(returns) - 1, min(len(returns), MOST_STATES)).round().astype(int)
        z = torch.from_numpy(np.stack([predicted[index] for index in kept])).double().unbind(1)
        return cls(Distribution(*z), torch.from_numpy(np.array(returns)[kept]))

    def transformed(self, seed: int) -> Tensor:
        uniform = torch.from_numpy(generator(seed, Stream.EVALUATION).random(len(self.observed)))
        return transform(self.predicted, self.observed, uniform)

    def figures(self, whole: bool, seed: int) -> dict[str, float]:
        """The bias, and if the `whole` distribution is meant to be right, its coverage and CRPS."""
        errors, size = self.predicted.mean() - self.observed, self.observed.abs().mean()
        figures = {"bias": errors.mean()}
        if whole:
            transformed = self.transformed(seed)
            figures["coverage_50"] = coverage(transformed, 0.5)
            figures["coverage_90"] = coverage(transformed, 0.9)
            figures["crps"] = crps(self.predicted, self.observed).mean()
            if size > 0:
                figures["relative_crps"] = figures["crps"] / size
                figures["uncertainty"] = errors.std(correction=0) / size
        return {f"calibration/{name}": float(value) for name, value in figures.items()}


def why_uncalibrated(settings: Settings, episodes: list[Episode]) -> str:
    """For episodes that give no `Forecasts`."""
    gamma, shortest = settings.agent.gamma, min((e for e in episodes if e.discounts[-1]), key=lambda e: len(e.rewards))
    needed, length = steps_to_know(gamma), len(shortest.rewards)
    cause = f"an episode was cut after {length:,} steps, and at γ = {gamma:g} a return is known only after {needed:,}"
    if gamma == 1:
        cause = f"an episode was cut after {length:,} steps, and at γ = 1 a return is known only at its end"
    if shortest.cut:
        return f"{cause}. Raise eval.max_steps, or lower agent.gamma"
    return f"{cause}. If the time limit ends the task, set env.finite_horizon=true. If not, lower agent.gamma"
