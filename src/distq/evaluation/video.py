"""A game beside each action's distribution, as an animated GIF. It needs no display."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from distq.agent.agent import Agent
from distq.envs.game import Game
from distq.evaluation.play import play
from distq.maths.distribution import Distribution

HEIGHT, WIDTH, MARGIN = 280, 300, 14  # of the distributions' panel, in pixels
BARS, MOST_ACTIONS = 45, 8
CHOSEN, OTHER, INK = "#D55E00", "#0072B2", "#222222"


class _Moment(NamedTuple):
    screen: Image.Image | None
    atoms: np.ndarray
    probs: np.ndarray
    action: int
    score: float


class _Enough(Exception):
    pass


def record(agent: Agent, seed: int, steps: int, path: Path) -> None:
    """Up to `steps` of one episode. An environment that cannot be rendered gets the distributions alone."""
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
        os.environ.setdefault(driver, "dummy")
    with closing(agent.settings.env.make()) as env:
        renders = "rgb_array" in env.metadata.get("render_modes", ())
    moments: list[_Moment] = []

    def watch(game: Game, z: Distribution, action: int) -> None:
        screen = _scaled(np.asarray(game.env.render(), np.uint8)) if renders else None
        moments.append(_Moment(screen, z.atoms.numpy(), z.probs.numpy(), action, game.score))
        if len(moments) >= steps:
            raise _Enough

    with suppress(_Enough):
        play(agent, 1, seed, watch=watch, render=renders)
    held = np.concatenate([moment.atoms[moment.probs >= min(0.004, moment.probs.max())] for moment in moments])
    edges = bar_edges(held)
    shown = np.sort(
        np.argsort(-np.bincount([moment.action for moment in moments], minlength=agent.spaces.actions), kind="stable")[
            :MOST_ACTIONS
        ]
    )
    first, *rest = (_frame(agent, moment, step, edges, shown.tolist()) for step, moment in enumerate(moments))
    first.save(path, save_all=True, append_images=rest, duration=60 if len(moments) > 50 else 300, loop=0)


def bar_edges(atoms: np.ndarray) -> np.ndarray:
    """Atoms on an even grid get a bar each, since any other width would show gaps or spikes that are not there."""
    places = np.unique(atoms).astype(float)
    spacing = np.diff(places).min(initial=np.inf)
    bars = round(np.ptp(places) / spacing) + 1
    if 2 < bars <= 3 * BARS:
        return np.linspace(places[0] - spacing / 2, places[-1] + spacing / 2, bars + 1)
    return np.histogram_bin_edges(places, BARS)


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
    left, right, row = offset + MARGIN, offset + WIDTH - MARGIN, (HEIGHT - 48) / len(actions)
    xs = np.linspace(left, right, len(edges)).tolist()
    pen.text((left, 5), f"step {step}    score {moment.score:.4g}", INK, font)
    masses = [np.histogram(moment.atoms[a], edges, weights=moment.probs[a])[0] for a in actions]
    for place, (action, mass) in enumerate(zip(actions, masses, strict=True), 1):
        floor, colour = 24 + place * row, CHOSEN if action == moment.action else OTHER
        for index in np.flatnonzero(mass > 1e-3):
            top = floor - (row - 18) * mass[index] / np.max(masses)
            pen.rectangle((xs[index], top, xs[index + 1] - 1, floor), colour)
        pen.line((left, floor, right, floor), INK)
        mean = moment.atoms[action] @ moment.probs[action]
        pen.text((left, floor - row + 2), f"action {agent.spaces.action(action)}, mean {mean:.3g}", colour, font)
    pen.text((left, HEIGHT - 20), f"{edges[0]:.3g}", INK, font)
    pen.text((right, HEIGHT - 20), f"{edges[-1]:.3g}", INK, font, anchor="ra")
    axis = "discounted return" if agent.learns_distribution else "Q (no distribution is learned)"
    pen.text(((left + right) / 2, HEIGHT - 20), axis, INK, font, anchor="ma")
    return image
