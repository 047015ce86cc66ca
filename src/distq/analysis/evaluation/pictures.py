"""Plots of Z(s, a)."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from distq.agent.agent import Agent
from distq.analysis.evaluation.labels import action_label, axis_label
from distq.analysis.plotting import draw_cdf
from distq.envs.observations import extended
from distq.maths.distribution import Distribution

MOST_CURVES = 6


def save_start_state(agent: Agent, observation: np.ndarray, path: Path) -> None:
    """Plot the CDFs of the best legal actions in one state, or the Q values if the agent learns no distribution."""
    batch = agent.decode(observation[None])
    threshold = agent.threshold(batch, [np.nan], [0.0]) if agent.policy.has_threshold else None
    chosen, z = agent.decide(batch, agent.noise, threshold)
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
