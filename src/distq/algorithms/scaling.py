"""Keeping an agent's units up to date with its replay: the observations' scaling, the returns' scale, and the grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distq.envs.observations import decode
from distq.heads.base import Head
from distq.heads.support import Bounds, Returns
from distq.maths.robust import typical_size, without_ruin
from distq.networks.encoder import Encoder
from distq.networks.network import Network
from distq.replay.buffer import ReplayBuffer
from distq.targets.bellman import Bellman

FEWEST_UPDATES = 100  # between two fits
NEW_SHARE = 0.05  # of the replay, that must be new for the next fit
RECENT_SHARE, FEWEST_RECENT = 0.25, 2000  # the steps whose returns count as recent
TYPICAL_RETURN = 10  # in units of the scale
SLACK = 1.5  # the factor by which a scale may be off before it jumps
DRIFT = 1.05  # the factor by which it moves at one fit, if the head's Z would move with it
OTHER_UNITS = 10  # a scale that falls by more belongs to rewards in other units, in which the old Z means nothing


class Scaling:
    """Fits the networks to what the replay holds, each time that a part of it is new."""

    def __init__(self, networks: Sequence[Network], head: Head, bellman: Bellman, scales_returns: bool) -> None:
        self.networks, self.head, self.bellman, self.scales_returns = networks, head, bellman, scales_returns
        self.next_step = self.next_update = 0
        self.extremes = Bounds()  # of all returns so far
        self.size = 0.0  # of a typical return. It is 0 until there has been a reward

    def follow(self, replay: ReplayBuffer, updates: int) -> None:
        """Fit the networks if that is due, and at once after the first reward, which shows the returns' units."""
        if replay.steps >= self.next_step and updates >= self.next_update:
            self.next_step = replay.steps + int(NEW_SHARE * len(replay))
            self.next_update = updates + FEWEST_UPDATES
            self.fit_observations(replay)
            self._fit_recent(replay)
        elif not self.size and replay.holds_reward:
            self._fit_recent(replay)

    def move_scale(self, wanted: float, is_first: bool) -> None:
        scale = float(self.networks[0].scale)
        is_new = is_first or wanted < scale / OTHER_UNITS
        keeps_z = not is_new and self.head.outputs_atoms
        if not is_new and scale / SLACK < wanted < scale * SLACK:
            wanted = scale
        elif not (is_new or keeps_z):
            wanted = min(max(wanted, scale / DRIFT), scale * DRIFT)
        for network in self.networks:
            network.set_scale(wanted, keeps_z)

    def state_dict(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in ("next_step", "next_update", "size")}
        return state | {"extremes": list(self.extremes), "grid": self.networks[0].grid}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.next_step, self.next_update = state["next_step"], state["next_update"]
        self.take_over(state)

    def take_over(self, state: dict[str, Any]) -> None:
        """Take what is known of the returns from a saved `state`, and the grid that went with it."""
        self.extremes, self.size = Bounds(*state["extremes"]), state["size"]
        for network in self.networks:
            network.set_grid(state["grid"])

    def fit_observations(self, replay: ReplayBuffer) -> None:
        first, *others = self.networks
        if first.architecture.standardizes and isinstance(first.encoder, Encoder):
            first.encoder.fit(decode(replay.spaces, replay.sample_frames()))
            for network in others:
                for copy, fitted in zip(network.standardizers(), first.standardizers(), strict=True):
                    copy.load_state_dict(fitted.state_dict())

    def _widen_thresholds(self, returns: np.ndarray, is_first: bool) -> None:
        """Widen the threshold range to cover the returns, with a margin, since a change alters the input's meaning."""
        low, high = min(returns.min(), 0), max(returns.max(), 0)
        room = 0.1 * (high - low)
        known_low, known_high = (np.inf, -np.inf) if is_first else self.networks[0].threshold_range.tolist()
        for network in self.networks:
            network.threshold_range[0] = known_low if known_low < low else low - room
            network.threshold_range[1] = known_high if known_high > high else high + room

    def _fit_recent(self, replay: ReplayBuffer) -> None:
        returns = replay.returns()
        self.fit_returns(returns, returns[-max(FEWEST_RECENT, int(RECENT_SHARE * len(returns))) :])

    def fit_returns(self, returns: np.ndarray, recent: np.ndarray | None = None) -> None:
        """Fit the scale, the thresholds and the grid. Most atoms go among the `recent` returns, by default all."""
        if not returns.any():
            return
        known_size, self.size = self.size, typical_size(without_ruin(returns, self.size))
        if self.scales_returns:
            self.move_scale(self.size / TYPICAL_RETURN, is_first=not known_size)

        held = Bounds(float(returns.min()), float(returns.max()))
        self.extremes = Bounds(min(self.extremes.low, held.low), max(self.extremes.high, held.high))
        usual = without_ruin(recent if recent is not None and np.any(recent) else returns, self.size)
        online = self.networks[0]
        if online.takes_threshold:
            self._widen_thresholds(without_ruin(returns, self.size), is_first=not known_size)
        known = Returns(self.bellman.reach(self.extremes), self.bellman.reach(held), usual)
        grid = self.head.next_grid(online.grid if known_size else None, known, float(online.scale))
        for network in self.networks:
            network.set_grid(grid)
