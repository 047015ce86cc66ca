"""One environment in play, in the terms that an agent learns in."""

from collections.abc import Callable
from math import isfinite
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import torch

from distq.envs.base import Environment
from distq.envs.masks import SOURCES, find_mask, legal_actions
from distq.envs.spaces import FLOAT32_MAX, Action, Spaces
from distq.errors import BadInput, NotFinite

HISTORY_SECONDS = 10.0  # the most that replaying a run's whole history may take


class Step(NamedTuple):
    frame: np.ndarray
    reward: float  # as it is learned from: clipped, where the environment asks for that
    terminal: bool  # whether what follows has no value: after a terminal state, a lost life or a finite horizon
    done: bool  # whether the episode is over


class EnvRunner:
    """Keeps the raw score, and all it takes to get back here: the last seed and the actions since.

    A user's environment may carry state from one episode to the next, so its `history` has every action
    since the start, for as long as they are quick to replay.
    """

    def __init__(
        self,
        environment: Environment,
        spaces: Spaces,
        seeds: Callable[[int], int],
        render: bool = False,
        run_seed: int = 0,
    ) -> None:
        """`seeds(n)` is the seed for the n-th reseeding, and `run_seed` decides what the constructor draws."""
        self.environment, self.spaces, self.seeds = environment, spaces, seeds
        self.env, self.is_open = environment.make_seeded(run_seed, render), True
        # A wrapper could change the action, so only a bare environment may start its step early.
        self._start_step = getattr(self.env, "start_step", None) if self.env is self.env.unwrapped else None
        self.reseeds, self.score, self.length = 0, 0.0, 0
        self.actions: list[Action] = []
        self.history: list[Action] | None = None if environment.is_independent else []
        self.seconds = 0.0  # that the history took
        self.legal: np.ndarray | None = None  # a flag for each action, if masks bind
        self.mask_varies = False  # whether it has changed in this episode

    def reset(self, reseed: bool = False) -> np.ndarray:
        seed = None
        if reseed or len(self.actions) >= self.environment.reseed_after:
            seed = self.seeds(self.reseeds)
            self.reseeds += 1
            self.actions = []
        self.score, self.length, self.legal, self.mask_varies = 0.0, 0, None, False
        started = perf_counter()
        self._observe(*self.env.reset(seed=seed))
        self.seconds += perf_counter() - started
        return self.frame

    def announce(self, action: Action) -> None:
        """Say what the next `step` will be. An environment that can starts on it in the background."""
        if self._start_step is not None:
            self._start_step(self.spaces.action(action))

    def step(self, action: Action) -> Step:
        started = perf_counter()
        observation, paid, terminated, truncated, info = self.env.step(self.spaces.action(action))
        if self.history is not None:
            self.history.append(action)
            self.seconds += perf_counter() - started
            if self.seconds * self.environment.num_envs > HISTORY_SECONDS:
                self.history = None
        reward = float(paid)
        if not isfinite(reward) or abs(reward) > FLOAT32_MAX:
            raise NotFinite(f"a reward is not finite in float32 ({reward})")
        self.actions.append(action)
        self.score += reward
        self.length += 1
        done = bool(terminated or truncated)
        terminal = bool(terminated or info.get("life_lost") or (truncated and self.spaces.horizon))
        self._observe(observation, info, done, terminal)
        if self.environment.clip_rewards:
            reward = max(-1.0, min(1.0, reward))
        return Step(self.frame, reward, terminal, done)

    def state_dict(self) -> dict[str, Any]:
        dtype = torch.float32 if self.spaces.is_continuous else torch.int16
        actions, frame = torch.tensor(self.actions, dtype=dtype), torch.tensor(self.frame)
        state = {"reseeds": self.reseeds, "actions": actions, "frame": frame, "score": self.score}
        return state if self.history is None else state | {"history": torch.tensor(self.history, dtype=dtype)}

    def replay(self, state: dict[str, Any], heartbeat: Callable[[], None]) -> bool:
        """Play the saved actions again in a new environment, and say whether that led to the saved state."""
        whole = "history" in state
        self.reseeds = 0 if whole else state["reseeds"] - 1
        self.reset(reseed=True)
        for action in state["history" if whole else "actions"].tolist():
            heartbeat()
            if self.legal is not None and not self.legal[action]:  # it has gone another way this time
                self.reseeds, self.history = state["reseeds"], None
                return False
            if self.step(action).done:
                self.reset()
        same = self.reseeds == state["reseeds"] and self.score == state["score"]
        same = same and np.array_equal(self.frame, state["frame"].numpy())
        self.reseeds = state["reseeds"]
        if not (whole and same):
            self.history = None
        return same and (whole or self.environment.behaviour().repeats)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.env.close()

    def _observe(self, observation: Any, info: dict[str, Any], done: bool = False, terminal: bool = False) -> None:
        spaces = self.spaces
        if spaces.masked:
            legal = self._legal(find_mask(observation, info, self.env), done)
            if legal is not None:
                self.mask_varies |= self.legal is not None and not np.array_equal(legal, self.legal)
                self.legal = legal
            elif self.mask_varies and not terminal:
                return  # No action is known to be legal here, so the target bootstraps from the state before.
        elif "action_mask" in info and self.environment.action_mask and not spaces.is_continuous:
            raise BadInput('step() gives info["action_mask"], so reset() must too. Or set env.action_mask=false')
        if spaces.horizon and self.length >= spaces.horizon and not done:
            raise BadInput(f"env.finite_horizon: an episode outlasts {spaces.horizon} steps. Give env.time_limit")
        self.frame = spaces.encode(observation, self.legal, (spaces.horizon or 0) - self.length)

    def _legal(self, mask: Any, done: bool) -> np.ndarray | None:
        """At an episode's end, environments often give no mask or an empty one."""
        try:
            if mask is None:
                raise BadInput(f"the action mask is missing at step {self.length}. Each reset and step needs {SOURCES}")
            return legal_actions(mask, self.spaces.action_counts)
        except BadInput:
            if done:
                return None
            raise
