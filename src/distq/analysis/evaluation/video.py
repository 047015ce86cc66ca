"""A game beside each action's distribution, as an animated GIF. It needs no display."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from distq.agent.agent import Agent
from distq.analysis.evaluation.play import play
from distq.analysis.evaluation.plots import action_label, axis_label
from distq.envs.check import Copy
from distq.envs.instance import Start, Step
from distq.envs.spaces import Action
from distq.errors import ConfigError
from distq.maths.distribution import Distribution

HEIGHT, WIDTH, MARGIN = 280, 300, 14  # of the distributions' panel, in pixels
BARS, MOST_ACTIONS = 45, 8
CHOSEN, OTHER, ILLEGAL, INK = "#D55E00", "#0072B2", "#999999", "#222222"


class _Moment(NamedTuple):
    screen: Image.Image | None
    atoms: np.ndarray
    probs: np.ndarray
    action: Action
    row: int  # of that action in `atoms` and `probs`
    legal: np.ndarray | None
    score: float


class _Enough(Exception):
    """This ends the episode once the video has all its steps."""


def draw_offscreen() -> None:
    """Pick SDL's offscreen driver, before any environment is made. highway-env draws nothing under `dummy`."""
    if os.environ.get("SDL_VIDEODRIVER", "dummy") == "dummy":
        os.environ["SDL_VIDEODRIVER"] = "offscreen"
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")


def save(agent: Agent, seed: int, steps: int, path: Path) -> str | None:
    """Write up to `steps` steps of one episode as a GIF. If the environment cannot be rendered, return the cause."""
    with agent.settings.eval_env.explaining():
        try:
            moments, cause = _watch(agent, seed, steps, render=True), None
        except Exception as error:  # rendering is the least tested part of most environments
            moments, cause = _watch(agent, seed, steps, render=False), _why_not_rendered(error)
    likely_atoms = np.concatenate([moment.atoms[moment.probs >= min(0.004, moment.probs.max())] for moment in moments])
    edges = bar_edges(likely_atoms)
    action_counts = np.bincount([moment.row for moment in moments], minlength=agent.spaces.actions)
    actions = np.sort(np.argsort(-action_counts, kind="stable")[:MOST_ACTIONS]).tolist()
    first, *rest = (_frame(agent, moment, step, edges, actions) for step, moment in enumerate(moments))
    first.save(path, save_all=True, append_images=rest, duration=60 if len(rest) >= 50 else 300, loop=0)
    return cause


def _watch(agent: Agent, seed: int, steps: int, render: bool) -> list[_Moment]:
    moments: list[_Moment] = []

    def watch(env: Copy, state: Start | Step, z: Distribution, action: Action) -> None:
        screen = _scaled(env.call("render")) if render else None
        row = 0 if agent.spaces.is_continuous else action
        moments.append(_Moment(screen, z.atoms.numpy(), z.probs.numpy(), action, row, state.legal, state.score))
        if len(moments) >= steps:
            raise _Enough

    with suppress(_Enough):
        play(agent, 1, seed, watch=watch, render=render)
    return moments


def _why_not_rendered(error: Exception) -> str:
    if isinstance(error, TypeError) and "unexpected keyword argument 'render_mode'" in str(error):
        return "the environment's constructor takes no render_mode"
    if isinstance(error, NotImplementedError):
        return "the environment has no render()"
    return str(error) if isinstance(error, ConfigError) else " ".join(f"rendering failed with {error!r}".split())


def bar_edges(atoms: np.ndarray) -> np.ndarray:
    """Return histogram edges. Atoms on an even grid get a bar each, since other widths show false gaps or spikes."""
    values = np.unique(atoms).astype(float)
    spacing = np.diff(values).min(initial=np.inf)
    bars = round(np.ptp(values) / spacing) + 1
    if 2 < bars <= 3 * BARS:
        return np.linspace(values[0] - spacing / 2, values[-1] + spacing / 2, bars + 1)
    return np.histogram_bin_edges(values, BARS)


def _scaled(pixels: np.ndarray) -> Image.Image:
    height, width = pixels.shape[:2]
    method = Image.Resampling.NEAREST if height < HEIGHT else Image.Resampling.BOX
    return Image.fromarray(pixels).resize((round(width * HEIGHT / height), HEIGHT), method)


def _frame(agent: Agent, moment: _Moment, step: int, edges: np.ndarray, actions: list[int]) -> Image.Image:
    offset = moment.screen.width if moment.screen else 0
    image = Image.new("RGB", (offset + WIDTH, HEIGHT), "white")
    if moment.screen:
        image.paste(moment.screen)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(12)
    left, right, row_height = offset + MARGIN, offset + WIDTH - MARGIN, (HEIGHT - 48) / len(actions)
    xs = np.linspace(left, right, len(edges)).tolist()
    pen.text((left, 5), f"step {step}    score {moment.score:.4g}", INK, font)
    masses = [np.histogram(moment.atoms[a], edges, weights=moment.probs[a])[0] for a in actions]
    for place, (action, mass) in enumerate(zip(actions, masses, strict=True), 1):
        floor, colour = 24 + place * row_height, CHOSEN if action == moment.row else OTHER
        label = action_label(agent, moment.action if action == moment.row else action)
        pen.line((left, floor, right, floor), INK)
        if moment.legal is not None and not moment.legal[action]:
            pen.text((left, floor - row_height + 2), f"{label}, illegal", ILLEGAL, font)
            continue
        for index in np.flatnonzero(mass > 1e-3):
            top = floor - (row_height - 18) * mass[index] / np.max(masses)
            pen.rectangle((xs[index], top, xs[index + 1] - 1, floor), colour)
        mean = moment.atoms[action] @ moment.probs[action]
        pen.text((left, floor - row_height + 2), f"{label}, mean {mean:.3g}", colour, font)
    pen.text((left, HEIGHT - 20), f"{edges[0]:.3g}", INK, font)
    pen.text((right, HEIGHT - 20), f"{edges[-1]:.3g}", INK, font, anchor="ra")
    pen.text(((left + right) / 2, HEIGHT - 20), axis_label(agent), INK, font, anchor="ma")
    return image
