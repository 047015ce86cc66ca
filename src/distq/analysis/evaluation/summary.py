"""One evaluation: how many episodes it plays, and what is kept of them."""

from collections.abc import Mapping
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np
import torch

from distq.agent.agent import Agent
from distq.analysis.evaluation.calibration import Forecasts, why_uncalibrated
from distq.analysis.evaluation.exact_answers import ExactAnswers
from distq.analysis.evaluation.intervals import Estimate, mean
from distq.analysis.evaluation.play import Episode, Progress, play, stack_predictions
from distq.maths.distribution import Distribution, midpoints

LOGGED_PERCENTILES = (5, 25, 50, 75, 95)
KEPT_QUANTILES = 200
# Under `eval.episodes=auto`, a closing evaluation takes as many steps as the training did, within these limits.
FEWEST_STEPS, MOST_STEPS = 5000, 50_000
FEWEST_EPISODES, MOST_EPISODES = 10, 1000


class Summary(NamedTuple):
    row: dict[str, float]  # for metrics.csv
    scores: list[float]
    distributions: dict[str, Any]  # quantiles of the learned, observed and exact returns, as far as each is known
    uncalibrated: str | None  # why the row has no calibration
    intervals: Mapping[str, list[float]] = {}  # of the row's metrics, where the episodes give one
    alpha: float | None = None  # the policy's, if it guards a tail
    estimate: dict[str, Any] | None = None  # what a log says, where there is no environment to play

    @property
    def score(self) -> float:
        """Return the score that picks the best weights. Without a sound estimate it is −inf."""
        return -inf if isnan(self.row["eval/return"]) else self.row["eval/return"]

    def result(self) -> dict[str, Any]:
        """Return the keys of `result.json` that a closing evaluation gives."""
        row = {name: value for name, value in self.row.items() if not isnan(value)}
        return {
            **({"estimate": self.estimate} if self.estimate else {}),
            "eval_return_mean": row.get("eval/return"),
            "evaluation": row,
            "intervals": self.intervals,
            "eval_scores": self.scores,
            "alpha": self.alpha,
            "uncalibrated": self.uncalibrated,
        }


def play_evaluation(
    agent: Agent,
    seed: int,
    progress: Progress,
    closing: bool,
    fewest: int = FEWEST_EPISODES,
    keeps_steps: bool = False,
) -> list[Episode]:
    """Play `eval.episodes` episodes. `auto` plays the `fewest`, and a `closing` evaluation more if they are short."""
    if (count := agent.settings.eval.episodes) != "auto":
        return play(agent, count, seed, progress, keeps_steps=keeps_steps)
    episodes = play(agent, fewest, seed, progress, keeps_steps=keeps_steps)
    # Training's copies took their steps at once, where these episodes may have to follow each other.
    copies = 1 if agent.settings.eval_env.is_independent else agent.settings.env.num_envs
    budget = min(max(agent.step // copies, FEWEST_STEPS), MOST_STEPS)
    rounds = budget // sum(len(episode.rewards) for episode in episodes)
    if not closing or rounds < 2:
        return episodes
    return play(agent, min(rounds * fewest, MOST_EPISODES), seed, progress, keeps_steps=keeps_steps)


def summarize(agent: Agent, episodes: list[Episode], exact: ExactAnswers, seed: int) -> Summary:
    """Return the scores, the calibration and the quantiles of these episodes."""
    forecasts, starts = Forecasts.from_episodes(episodes), Forecasts.from_episodes(episodes, first_steps=1)
    scores, alpha = [episode.score for episode in episodes], getattr(agent.policy, "alpha", None)
    estimates = {}
    if forecasts and starts:
        estimates = forecasts.metrics(agent.learns_distribution, seed) | starts.start_metrics(alpha)
    estimates = {f"calibration/{name}": estimate for name, estimate in estimates.items()} | _logged_info(episodes)
    intervals = {name: [estimate.low, estimate.high] for name, estimate in estimates.items() if estimate.has_interval}
    row = {
        "eval/return": float(np.mean(scores)),
        "eval/cut": float(np.mean([episode.cut for episode in episodes])),
        **{name: estimate.value for name, estimate in estimates.items()},
        **exact.metrics(agent, episodes),
        **exact.risk_metrics(agent),
    }
    distributions: dict[str, Any] = {"step": agent.step}
    if agent.learns_distribution:
        start, true = stack_predictions([episode.predicted[0] for episode in episodes]), exact.at_start(agent, episodes)
        row |= percentile_metrics(start.pooled())
        compared = forecasts if true is None else starts
        sources = {
            "learned": compared.predicted if compared else start,
            "observed": compared and Distribution.equal(compared.observed),
            "exact": true,
        }
        distributions["states"] = "visited" if compared and true is None else "start"
        distributions |= {name: _quantiles(z) for name, z in sources.items() if z is not None}
    uncalibrated = None if forecasts else why_uncalibrated(agent.settings, episodes)
    return Summary(row, scores, distributions, uncalibrated, intervals, alpha)


def percentile_metrics(z: Distribution) -> dict[str, float]:
    """Return the columns `z/q05` to `z/q95` of one Z (atom,)."""
    percentiles = z.quantiles(torch.tensor(LOGGED_PERCENTILES) / 100).tolist()
    return {f"z/q{level:02d}": value for level, value in zip(LOGGED_PERCENTILES, percentiles, strict=True)}


def _logged_info(episodes: list[Episode]) -> dict[str, Estimate]:
    """Return the mean of each `log.info` entry that all episodes have. Without the cut ones, it would be biased."""
    entries = {key: np.array([episode.info[key] for episode in episodes]) for key in episodes[0].info}
    return {f"eval/{key}": mean(values) for key, values in entries.items() if np.isfinite(values).all()}


def _quantiles(z: Distribution) -> list[float]:
    return [float(f"{value:.6g}") for value in z.pooled().quantiles(midpoints(KEPT_QUANTILES)).tolist()]
