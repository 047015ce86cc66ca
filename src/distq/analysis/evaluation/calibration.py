"""Predicted distributions against the discounted returns that followed."""

from statistics import median_low
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from distq.analysis.evaluation import intervals
from distq.analysis.evaluation.intervals import Estimate
from distq.analysis.evaluation.play import Episode, stack_predictions, steps_to_know
from distq.maths.distribution import Distribution
from distq.maths.randomness import Stream, generator
from distq.maths.returns import discounted
from distq.maths.scoring import coverage, crps, transform
from distq.settings import Settings

MOST_STATES = 2000


class Forecasts(NamedTuple):
    """Predictions (state, atom), the returns (state,) that followed, and the number of each state's episode."""

    predicted: Distribution
    observed: Tensor
    episodes: np.ndarray

    @classmethod
    def from_episodes(cls, episodes: list[Episode], first_steps: int | None = None) -> Self | None:
        """Collect each episode's `first_steps` states. The default, twice the median length, limits a stuck game.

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
        numbers: list[int] = []
        for number, episode in enumerate(episodes):
            atoms, probs = episode.predicted[-1]  # its mean stands for the last hundredth of a return that was cut
            predicted += episode.predicted[: int(counted)]
            returns += discounted(episode.rewards, episode.discounts, float(atoms @ probs))[: int(counted)].tolist()
            numbers += [number] * (len(returns) - len(numbers))
        count = min(len(returns), max(MOST_STATES, len(episodes)))
        kept = np.linspace(0, len(returns) - 1, count).round().astype(int)
        z = stack_predictions([predicted[index] for index in kept])
        return cls(z, torch.from_numpy(np.array(returns)[kept]), np.array(numbers)[kept])

    def transformed(self, seed: int) -> Tensor:
        """Return the randomised probability integral transform of each return, which is uniform if Z is right."""
        uniform = torch.from_numpy(generator(seed, Stream.EVALUATION).random(len(self.observed)))
        return transform(self.predicted, self.observed, uniform)

    def metrics(self, is_distribution: bool, seed: int) -> dict[str, Estimate]:
        """Return the bias and, if the prediction is a distribution and not only a mean, its coverage and CRPS."""
        errors, sizes = (self.predicted.mean() - self.observed).numpy(), self.observed.abs().numpy()
        ones = np.ones(len(errors))
        metrics = {"bias": intervals.ratio(errors, ones, self.episodes)}
        if is_distribution:
            transformed, scores = self.transformed(seed)[:, None], crps(self.predicted, self.observed).numpy()
            metrics["coverage_50"] = intervals.proportion(coverage(transformed, 0.5).numpy(), self.episodes)
            metrics["coverage_90"] = intervals.proportion(coverage(transformed, 0.9).numpy(), self.episodes)
            metrics["crps"] = _not_negative(intervals.ratio(scores, ones, self.episodes))
            if sizes.any():
                metrics["relative_crps"] = _not_negative(intervals.ratio(scores, sizes, self.episodes))
                metrics["uncertainty"] = Estimate(float(errors.std() / sizes.mean()))
        return metrics

    def start_metrics(self, alpha: float | None) -> dict[str, Estimate]:
        """Return Z's mean and CVaR at `alpha` in the first states, and how far each is above the observed one."""
        means, returns = self.predicted.mean().numpy(), self.observed.numpy()
        metrics = {"start_mean": Estimate(float(means.mean())), "start_bias": intervals.mean(means - returns)}
        if alpha is not None and (observed := intervals.cvar(returns, alpha)).has_interval:
            predicted = float(self.predicted.pooled().cvar(alpha))
            metrics["start_cvar"] = Estimate(predicted)
            metrics["tail_bias"] = Estimate(*(predicted + end for end in -observed))
        return metrics


def _not_negative(estimate: Estimate) -> Estimate:
    return estimate._replace(low=0.0) if estimate.low < 0 else estimate


def why_uncalibrated(settings: Settings, episodes: list[Episode]) -> str:
    """Explain why these episodes give no `Forecasts`, and which key to change."""
    gamma = settings.agent.gamma
    truncated = [episode for episode in episodes if episode.discounts[-1]]
    shortest = min(truncated, key=lambda episode: len(episode.rewards))
    when = "at its end" if gamma == 1 else f"after {steps_to_know(gamma):,}"
    cause = (
        f"an episode was cut after {len(shortest.rewards):,} steps, and at γ = {gamma:g} a return is known only {when}"
    )
    if shortest.cut:
        return f"{cause}. Raise eval.max_steps, or lower agent.gamma"
    return f"{cause}. If the time limit ends the task, set env.finite_horizon=true. If not, lower agent.gamma"
