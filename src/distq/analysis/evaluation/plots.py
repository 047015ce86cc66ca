"""Plots of one agent's Z, and their labels."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from distq.agent.agent import Agent
from distq.analysis.evaluation.calibration import Forecasts
from distq.analysis.plotting import draw_cdf, panels
from distq.envs.observations import extended
from distq.envs.spaces import Action
from distq.maths.distribution import Distribution

MOST_CURVES = 6
MOST_ENTRIES = 4  # of a continuous action, in a label


def action_label(agent: Agent, action: Action) -> str:
    env_action = agent.spaces.action(action)
    if not agent.spaces.is_continuous:
        return f"action {env_action}"
    entries = [f"{entry:.2f}" for entry in env_action.flat[:MOST_ENTRIES]]
    if env_action.size > MOST_ENTRIES:
        entries.append("…")
    return f"action [{' '.join(entries)}]"


def axis_label(agent: Agent) -> str:
    if not agent.learns_distribution:
        return "Q (no distribution is learned)"
    return "shaped return (biased Z)" if agent.settings.biases_z else "discounted return"


def save_start_state(agent: Agent, observation: np.ndarray, path: Path) -> None:
    """Plot the CDFs of the best legal actions in one state, or the Q values if the agent learns no distribution."""
    batch = agent.decode(observation[None])
    chosen, z = agent.decide(batch, agent.noise, agent.first_threshold(batch))
    atoms, probs = (part[0].cpu() for part in z)
    mask = extended(batch).mask
    rows = [row for row in range(len(atoms)) if mask is None or mask[0, row]]
    labels = {row: action_label(agent, chosen[0].tolist() if agent.spaces.is_continuous else row) for row in rows}
    means = Distribution(atoms, probs).mean().tolist()
    figure = Figure(figsize=(5.5, 3.4))
    axes = figure.add_axes((0.13, 0.15, 0.84, 0.75))
    if agent.learns_distribution:
        for row in sorted(sorted(rows, key=lambda row: -means[row])[:MOST_CURVES]):
            draw_cdf(axes, Distribution(atoms[row], probs[row]), f"{labels[row]}, mean {means[row]:.3g}")
        axes.set(xlabel=axis_label(agent), ylabel="cumulative probability")
        axes.legend(frameon=False, fontsize=8, loc="upper left")
    else:
        axes.plot([labels[row].removeprefix("action ") for row in rows], [means[row] for row in rows], "o")
        axes.set(xlabel="action", ylabel=axis_label(agent))
    axes.set_title(f"A start state after {agent.step:,} steps", y=1)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100)


def save_calibration(forecasts: Forecasts, seed: int, path: Path) -> None:
    """Plot the predicted against the observed returns: pooled, and as a probability integral transform."""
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


def save_predicted_means(forecasts: Forecasts, path: Path) -> None:
    with panels(path) as (axes,):
        axes.plot(forecasts.predicted.mean(), forecasts.observed, ".", ms=3, alpha=0.4)
        axes.axline((float(forecasts.observed.mean()),) * 2, slope=1, color="grey", ls="--")
        axes.set(title="This agent learns no distribution", xlabel="predicted mean", ylabel="observed return")
