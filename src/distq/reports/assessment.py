"""What `distq-evaluate` writes about one agent."""

import json
from math import isnan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from distq.agent.agent import Agent
from distq.errors import BadInput
from distq.evaluation import video
from distq.evaluation.calibration import Forecasts
from distq.evaluation.exact_answers import ExactAnswers
from distq.evaluation.labels import BIASED_Z
from distq.evaluation.pictures import draw_cdf
from distq.evaluation.play import play
from distq.evaluation.summary import summarize
from distq.maths.distribution import Distribution
from distq.reports import risk, statistics, tables
from distq.reports.calibration_words import calibration_line
from distq.reports.canvas import finish, panels
from distq.reports.naming import number
from distq.reports.progress import Bar, EvaluationProgress
from distq.storage.files import write_text


class Assessment(NamedTuple):
    scores: np.ndarray
    lines: list[str]  # to print


def assess(agent: Agent, seed: int, video_steps: int, folder: Path) -> Assessment:
    """Play, and write the files."""
    video.draw_offscreen()
    environment = agent.settings.env
    _check(agent)
    with environment.explaining(), Bar() as bar:
        count = agent.settings.eval.episodes
        episodes, exact = play(agent, count, seed, EvaluationProgress(bar, count)), ExactAnswers(agent)
    summary = summarize(agent, episodes, exact, seed)
    scores = np.array(summary.scores)
    mean, spread = statistics.mean(scores), statistics.risk(scores)
    figures = {"step": agent.step, "mean": mean.value, "ci_low": mean.low, "ci_high": mean.high} | spread | summary.row
    stored = {name: None if isnan(value) else value for name, value in figures.items()} | {"scores": summary.scores}
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "evaluation.json", json.dumps(stored, indent=2) + "\n")

    interval = "" if isnan(mean.low) else f", 95% interval {number(mean.low)} to {number(mean.high)}"
    lines = [
        f"Score: {number(mean.value)}{interval}, over {len(scores)} episode(s); the worst is {number(scores.min())}"
    ]
    if len(scores) > 1:
        lines.append(f"Their deviation is {number(spread['sd'])}, and the worst tenth has {number(spread['cvar_10'])}.")
    if cut := sum(episode.cut for episode in episodes):
        lines.append(f"{cut} of them were cut at eval.max_steps.")
    if agent.settings.biases_z:
        lines.append(f"Note: {BIASED_Z}.")
    lines.append(calibration_line(summary.row, summary.uncalibrated))
    lines += [f"{name}: {number(value)}" for name, value in summary.row.items() if name.startswith("calibration/")]
    if forecasts := Forecasts.of(episodes):
        (_draw_cdfs if agent.learns_distribution else _draw_means)(forecasts, seed, folder / "calibration")
    if video_steps:
        with environment.explaining():
            film = video.record(agent, seed, video_steps)
        film.save(folder / "video.gif")
        if film.missing:
            lines.append(f"The video shows the distributions alone: {film.missing}.")
    return Assessment(scores, lines)


def compare_alphas(scores: dict[float, np.ndarray], folder: Path) -> str:
    """Write the table and the figure of one agent's scores under each CVaR α, and return the table to print."""
    rows = []
    with panels(folder / "risk") as grid:
        for index, (alpha, own) in enumerate(scores.items()):
            mean, spread = statistics.mean(own), statistics.risk(own)
            rows.append({"alpha": alpha, "mean": mean.value, "ci_low": mean.low, "ci_high": mean.high} | spread)
            risk.draw_point(grid[0], statistics.Estimate(spread["cvar_10"]), mean, f"CVaR α {alpha:g}", index)
        finish(grid, "", *risk.AXES)
    write_text(folder / "risk.csv", tables.csv(pd.DataFrame(rows)))
    return tables.terminal(tables.readable(pd.DataFrame(rows)))


def _check(agent: Agent) -> None:
    if not agent.settings.env.spaces().fits(agent.spaces):
        raise BadInput("the environment's observations or actions have changed since this agent was trained")
    agent.settings.env.behaviour()  # refuses one on which no score would be right


def _draw_cdfs(forecasts: Forecasts, seed: int, path: Path) -> None:
    pooled, levels = forecasts.predicted.pooled(), torch.linspace(0.001, 0.999, 500)
    with panels(path, 2) as (cdfs, ranks):
        draw_cdf(cdfs, Distribution.equal(pooled.quantiles(levels)), "predicted")
        draw_cdf(cdfs, Distribution.equal(forecasts.observed), "observed")
        cdfs.set(
            title=f"Pooled over {len(forecasts.observed):,} states",
            xlabel="discounted return",
            ylabel="cumulative probability",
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
