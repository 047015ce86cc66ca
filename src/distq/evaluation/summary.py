"""What is kept of one evaluation."""

from typing import Any, NamedTuple

import numpy as np
import torch

from distq.agent.agent import Agent
from distq.evaluation.calibration import Forecasts, why_uncalibrated
from distq.evaluation.exact_answers import ExactAnswers, predicted_at_start
from distq.evaluation.play import Episode
from distq.maths.distribution import Distribution, midpoints

LOGGED_PERCENTILES = (5, 25, 50, 75, 95)
KEPT_QUANTILES = 200


class Summary(NamedTuple):
    row: dict[str, float]  # for metrics.csv
    scores: list[float]
    distributions: dict[str, Any]  # quantiles of the learned, observed and exact returns, as far as each is known
    uncalibrated: str | None  # why the row has no calibration


def summarize(agent: Agent, episodes: list[Episode], exact: ExactAnswers, seed: int) -> Summary:
    forecasts, scores = Forecasts.of(episodes), [episode.score for episode in episodes]
    row = {
        "eval/return": float(np.mean(scores)),
        "eval/cut": float(np.mean([episode.cut for episode in episodes])),
        **(forecasts.figures(agent.learns_distribution, seed) if forecasts else {}),
        **exact.figures(agent, episodes),
    }
    distributions: dict[str, Any] = {"step": agent.step}
    if agent.learns_distribution:
        start, true = predicted_at_start(episodes), exact.at_start(agent, episodes)
        percentiles = start.pooled().quantiles(torch.tensor(LOGGED_PERCENTILES) / 100).tolist()
        row |= {f"z/q{level:02d}": value for level, value in zip(LOGGED_PERCENTILES, percentiles, strict=True)}
        shown = forecasts if true is None else Forecasts.of(episodes, first_steps=1)
        known = {
            "learned": shown.predicted if shown else start,
            "observed": shown and Distribution.equal(shown.observed),
            "exact": true,
        }
        distributions["states"] = "visited" if shown and true is None else "start"
        distributions |= {name: _quantiles(z) for name, z in known.items() if z is not None}
    return Summary(row, scores, distributions, None if forecasts else why_uncalibrated(agent.settings, episodes))


def _quantiles(z: Distribution) -> list[float]:
    return [float(f"{value:.6g}") for value in z.pooled().quantiles(midpoints(KEPT_QUANTILES)).tolist()]
