"""Pictures of Z(s, a)."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distq.agent.agent import Agent
from distq.maths.distribution import Distribution


def draw_cdf(axes: Axes, z: Distribution, label: str, **style: str | float) -> None:
    atoms, probs = (part.numpy() for part in z.sorted())
    axes.step(np.r_[atoms[0], atoms], np.r_[0, probs.cumsum()], where="post", label=label, **style)  # type: ignore[arg-type]


def save_start_state(agent: Agent, observation: np.ndarray, path: Path) -> None:
    """Each action's CDF in one state. An agent that learns no distribution gets its Q values."""
    _, z = agent.decide(agent.decode(observation[None]), agent.noise)
    atoms, probs = (part[0].cpu() for part in z)
    figure = Figure(figsize=(5.5, 3.4))
    axes = figure.add_axes((0.13, 0.15, 0.84, 0.75))
    if agent.learns_distribution:
        for action in Distribution(atoms, probs).mean().argsort(descending=True)[:6].sort().values.tolist():
            z = Distribution(atoms[action], probs[action])
            draw_cdf(axes, z, f"action {agent.spaces.action(action)}, mean {z.mean():.3g}")
        axes.set(xlabel="discounted return", ylabel="cumulative probability")
        axes.legend(frameon=False, fontsize=8, loc="upper left")
    else:
        axes.plot([str(agent.spaces.action(action)) for action in range(len(atoms))], atoms[:, 0], "o")
        axes.set(xlabel="action", ylabel="Q (no distribution is learned)")
    axes.set_title(f"A start state after {agent.step:,} steps", y=1)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100)
