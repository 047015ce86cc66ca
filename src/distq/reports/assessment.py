"""What `distq-evaluate` writes about one agent."""

import json
from math import isnan
from pathlib import Path

import numpy as np
import torch

from distq.agent.agent import Agent
from distq.errors import BadInput
from distq.evaluation import video
from distq.evaluation.calibration import ExactAnswers, Forecasts, summarize
from distq.evaluation.pictures import draw_cdf
from distq.evaluation.play import play
from distq.maths.distribution import Distribution
from distq.reports import statistics
from distq.reports.canvas import panels
from distq.reports.naming import number
from distq.reports.progress import Bar, EvaluationProgress
from distq.storage.files import write_text


def assess(agent: Agent, seed: int, video_steps: int, folder: Path) -> list[str]:
    """Play, write the files, and return the lines to print."""
    video.draw_offscreen()
    environment = agent.settings.env
    _check(agent)
    with environment.explaining(), Bar() as bar:
        count = agent.settings.eval.episodes
        episodes, exact = play(agent, count, seed, EvaluationProgress(bar, count)), ExactAnswers(agent)
    scores = np.array([episode.score for episode in episodes])
    mean, figures = statistics.mean(scores), summarize(agent, episodes, exact, seed)
    low, high = (None if isnan(bound) else bound for bound in mean[1:])
    summary = {
        "step": agent.step,
        "mean": mean.value,
        "ci_low": low,
        "ci_high": high,
        **figures,
        "scores": scores.tolist(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "evaluation.json", json.dumps(summary, indent=2) + "\n")

    interval = "" if low is None else f", 95% interval {number(mean.low)} to {number(mean.high)}"
    lines = [
        f"Score: {number(mean.value)}{interval}, over {len(scores)} episode(s); the worst is {number(scores.min())}"
    ]
    if cut := sum(episode.cut for episode in episodes):
        lines.append(f"{cut} of them were cut at eval.max_steps.")
    lines += [f"{name}: {number(value)}" for name, value in figures.items() if name.startswith("calibration/")]
    if (forecasts := Forecasts.of(episodes)) is None:
        lines.append("No calibration: every episode was cut too early for its returns to be known.")
    else:
        (_draw_cdfs if agent.learns_distribution else _draw_means)(forecasts, seed, folder / "calibration")
    if video_steps:
        with environment.explaining():
            film = video.record(agent, seed, video_steps)
        film.save(folder / "video.gif")
        if film.missing:
            lines.append(f"The video shows the distributions alone: {film.missing}.")
    return lines


def _check(agent: Agent) -> None:
    if not agent.settings.env.spaces().fits(agent.spaces):
        raise BadInput("the environment's observations or actions have changed since this agent was trained")
    agent.settings.env.behaviour()  # refuses one on which no score would be right


def _draw_cdfs(forecasts: Forecasts, seed: int, path: Path) -> None:
    atoms, probs = forecasts.predicted
    pooled, levels = Distribution(atoms.flatten(), probs.flatten() / len(probs)), torch.linspace(0.001, 0.999, 500)
    with panels(path, 2) as (cdfs, ranks):
        draw_cdf(cdfs, Distribution.equal(pooled.quantiles(levels)), "predicted")
        draw_cdf(cdfs, Distribution.equal(forecasts.observed), "observed")
        cdfs.set(
            title=f"Pooled over {len(probs):,} states", xlabel="discounted return", ylabel="cumulative probability"
        )
        ranks.plot([0, 1], [0, 1], "--", color="grey", label="a true distribution")
        draw_cdf(ranks, Distribution.equal(forecasts.transformed(seed)), "this agent")
        ranks.set(title="State by state", xlabel="predicted quantile level", ylabel="share of returns at or below it")
        cdfs.legend()
        ranks.legend()


def _draw_means(forecasts: Forecasts, seed: int, path: Path) -> None:
    with panels(path) as (axes,):
        axes.plot(forecasts.predicted.mean(), forecasts.observed, ".", ms=3, alpha=0.4)
        axes.axline((float(forecasts.observed.mean()),) * 2, slope=1, color="grey", ls="--")
        axes.set(title="This agent learns no distribution", xlabel="predicted mean", ylabel="observed return")
