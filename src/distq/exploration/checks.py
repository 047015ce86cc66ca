"""Checking what a user's exploration returns."""

from operator import index
from typing import Any

import numpy as np

from distq.envs.spaces import Action
from distq.errors import BadInput
from distq.exploration.base import Situation


def checked_actions(chosen: Any, situation: Situation) -> list[Action]:
    envs, size = situation.envs, situation.actions
    try:
        if situation.is_continuous:
            actions: list[Action] = [[float(entry) for entry in action] for action in chosen]
        else:
            actions = list(map(index, chosen))
    except (TypeError, ValueError):
        actions = []
    if situation.is_continuous:
        wanted = f"{envs} action(s) of {size} number(s) from −1 to 1"
        fits = all(len(action) == size and (np.abs(action) <= 1).all() for action in actions)
    else:
        wanted = f"{envs} whole number(s) from 0 to {size - 1}"
        fits = all(0 <= action < size for action in actions)
    if len(actions) != envs or not fits:
        raise BadInput(f"exploration: choose must return {wanted}, one for each environment, and not {chosen!r}")
    if situation.legal is not None and not situation.legal[range(envs), actions].all():
        raise BadInput(f"exploration: choose returned {actions}, of which situation.legal forbids one")
    return actions
