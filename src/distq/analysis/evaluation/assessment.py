"""The files that `distq-evaluate` writes about one agent."""

import json
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distq.agent.agent import Agent
from distq.analysis.bars import Bar, EvaluationProgress
from distq.analysis.evaluation import intervals, plots, video
from distq.analysis.evaluation.calibration import Forecasts
from distq.analysis.evaluation.closing_lines import BIASED_Z, closing_lines
from distq.analysis.evaluation.exact_answers import ExactAnswers
from distq.analysis.evaluation.recording import record
from distq.analysis.evaluation.summary import play_evaluation, summarize
from distq.analysis.plotting import finish, look, panels
from distq.storage.files import write_text

FEWEST_EPISODES = 30  # unless the user asks for fewer


def assess(
    agent: Agent, seed: int, video_steps: int, folder: Path, dataset_id: str | None = None
) -> tuple[np.ndarray, list[str]]:
    """Play, write the files, and return the scores and the lines to print. A `dataset_id` records the episodes."""
    video.draw_offscreen()
    environment = agent.settings.eval_env
    environment.check_fits(agent.spaces)
    with environment.explaining(), Bar() as bar:
        progress = EvaluationProgress(bar, agent.settings.eval.episodes)
        episodes = play_evaluation(
            agent, seed, progress, closing=True, fewest=FEWEST_EPISODES, keeps_steps=bool(dataset_id)
        )
        exact = ExactAnswers(agent)
    summary = summarize(agent, episodes, exact, seed)
    scores = np.array(summary.scores)
    metrics = {"step": agent.step} | _score_metrics(scores, getattr(agent.policy, "alpha", 0)) | summary.row
    stored = {name: None if isnan(value) else value for name, value in metrics.items()}
    stored |= {"intervals": summary.intervals, "scores": summary.scores}
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "evaluation.json", json.dumps(stored, indent=2) + "\n")

    lines = closing_lines(summary.result())
    if dataset_id:
        record(agent, episodes, dataset_id)
        lines.append(f"Recorded {len(episodes):,} episodes as the Minari dataset {dataset_id}.")
    if agent.settings.biases_z:
        lines.append(f"Note: {BIASED_Z}.")
    if forecasts := Forecasts.from_episodes(episodes):
        if agent.learns_distribution:
            plots.save_calibration(forecasts, seed, folder / "calibration")
        else:
            plots.save_predicted_means(forecasts, folder / "calibration")
    if video_steps and (cause := video.save(agent, seed, video_steps, folder / "video.gif")):
        lines.append(f"The video shows the distributions alone: {cause}.")
    return scores, lines


def compare_alphas(scores: dict[float, np.ndarray], folder: Path) -> str:
    """Write the table and the plot of one agent's scores under each CVaR α, and return the table to print."""
    table = pd.DataFrame([{"alpha": alpha} | _score_metrics(episodes, alpha) for alpha, episodes in scores.items()])
    write_text(folder / "risk.csv", table.to_csv(index=False, float_format="%.10g"))
    rows = []
    with panels(folder / "risk") as grid:
        for index, (alpha, episodes) in enumerate(scores.items()):
            tail, mean = intervals.cvar(episodes, 0.1), intervals.mean(episodes)
            y_error, x_error = (np.nan_to_num(estimate.high - estimate.value) for estimate in (mean, tail))
            style: dict[str, Any] = look(index) | dict.fromkeys(["ls", "mfc"], "none")
            grid[0].errorbar(tail.value, mean.value, y_error, x_error, elinewidth=0.5, label=f"α = {alpha:g}", **style)
            rows.append([f"{alpha:g}", *map(intervals.with_interval, (mean, tail, intervals.cvar(episodes, alpha)))])
        finish(grid, "", "Worst tenth of scores (higher is safer)", "Mean score")
    return pd.DataFrame(rows, columns=["alpha", "mean", "cvar_10", "cvar_alpha"]).to_string(index=False)


def _score_metrics(scores: np.ndarray, alpha: float) -> dict[str, float]:
    metrics = dict(zip(("mean", "ci_low", "ci_high"), intervals.mean(scores), strict=True))
    metrics["sd"] = intervals.deviation(scores)
    for name, level in [("cvar_10", 0.1), ("cvar_alpha", alpha)]:
        metrics.update(zip((name, f"{name}_low", f"{name}_high"), intervals.cvar(scores, level), strict=True))
    return metrics
