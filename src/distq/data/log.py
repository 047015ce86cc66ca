"""Logged episodes as arrays, and the checks that they pass wherever they come from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from distq.envs.parts import Part
from distq.envs.spaces import FLOAT32_MAX, Spaces
from distq.errors import ConfigError

SLACK = 1e-4  # of a continuous action's range, by which a rounded number may pass its bound


class Field(NamedTuple):
    """Numbers (row, entry) as the source has them, with NaN for a missing one, and each entry's name there."""

    values: np.ndarray
    names: list[str]


@dataclass
class Rows:
    """A row for each observation. One that ends an episode may have no action and no reward."""

    observation: list[Field]  # for each part
    action: Field
    reward: Field
    terminated: np.ndarray
    truncated: np.ndarray
    is_last: np.ndarray  # of its episode
    mask: Field | None
    place: Callable[[int], str]  # what a message calls a row

    @cached_property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.r_[True, self.is_last[:-1]])

    @cached_property
    def position(self) -> np.ndarray:
        """Return the number of earlier rows in each row's episode."""
        return np.arange(len(self.is_last)) - np.repeat(self.starts, np.diff(self.starts, append=len(self.is_last)))

    @cached_property
    def is_filled(self) -> np.ndarray:
        """Return whether each row has both an action and a reward."""
        return ~np.isnan(self.action.values).any(1) & ~np.isnan(self.reward.values[:, 0])

    def reject(self, field: Field, wrong: np.ndarray, cause: str) -> None:
        """Raise for the first of the `wrong` cells (row, entry)."""
        if wrong.any():
            row, entry = divmod(int(wrong.argmax()), wrong.shape[1])
            value = field.values[row, entry]
            problem = "the value is missing" if np.isnan(value) else f"{value:.10g} {cause}"
            raise ConfigError(f"{self.place(row)}, column {field.names[entry]}: {problem}")


@dataclass(frozen=True)
class Log:
    """Episodes in the agent's own terms. All arrays but `frames` have an entry for each step."""

    spaces: Spaces
    frames: np.ndarray  # (row, byte)
    row: np.ndarray  # of the step's observation
    position: np.ndarray  # in its episode
    action: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    has_next: np.ndarray  # whether the next row is what the step led to. After a terminal step it need not be
    has_masks: bool

    @classmethod
    def from_rows(cls, rows: Rows, spaces: Spaces) -> "Log":
        """Check the rows against the spaces, and encode them as the replay stores them."""
        terminal = rows.terminated
        if horizon := spaces.horizon:
            is_late = (rows.position >= horizon) & (rows.is_filled | ~rows.is_last)
            rows.reject(rows.reward, is_late[:, None], f"is paid after env.finite_horizon's {horizon} steps")
            terminal = terminal | (rows.position == horizon - 1) & rows.is_filled
        _check_ends(rows)
        is_step = ~rows.is_last | terminal & ~np.r_[False, (terminal & ~rows.is_last)[:-1]]
        if not is_step.any():
            raise ConfigError("it has no step. A row that is not terminated needs another of its episode after it")

        is_needed = is_step[:, None]
        rows.reject(rows.reward, is_needed & ~(np.abs(rows.reward.values) <= FLOAT32_MAX), "is too large")
        outside = is_needed & outside_actions(spaces, rows.action.values)
        rows.reject(rows.action, outside, f"is outside the action space, which is {describe_actions(spaces)}")
        steps = np.flatnonzero(is_step)
        action = encode_actions(spaces, rows.action.values[steps])
        frames = [_encode(rows, field, part) for field, part in zip(rows.observation, spaces.parts, strict=True)]
        if spaces.masked:
            frames.append(_legal(rows, spaces, steps, action))
        if horizon:
            frames.append((horizon - rows.position).astype(np.float32)[:, None].view(np.uint8))
        return cls(
            spaces,
            np.concatenate(frames, 1) if len(frames) > 1 else frames[0],
            steps,
            rows.position[steps],
            action,
            rows.reward.values[steps, 0].astype(np.float32),
            terminal[steps],
            ~rows.is_last[steps],
            rows.mask is not None,
        )

    @cached_property
    def starts(self) -> np.ndarray:
        """Return the first step of each episode."""
        return np.flatnonzero(self.position == 0)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.row))

    @cached_property
    def sha256(self) -> str:
        """Return the hash of the numbers, so that the way in which a file spells them makes no difference."""
        digest = sha256()
        for array in (self.frames, self.row, self.position, self.action, self.reward, self.terminal):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def steps_of(self, episodes: np.ndarray) -> np.ndarray:
        """Return the steps of these episodes, one episode after another."""
        lengths = self.lengths[episodes]
        return np.repeat(self.starts[episodes] - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


def action_bounds(spaces: Spaces) -> tuple[np.ndarray, np.ndarray]:
    low = np.array(spaces.action_low or spaces.action_starts)
    return low, np.array(spaces.action_high) if spaces.is_continuous else low + spaces.action_counts - 1


def describe_actions(spaces: Spaces) -> str:
    low, high = (", ".join(f"{bound:g}" for bound in bounds) for bounds in action_bounds(spaces))
    text = f"{low} to {high}" if "," not in low else f"[{low}] to [{high}]"
    return text if spaces.is_continuous else f"the whole numbers from {text}"


def outside_actions(spaces: Spaces, actions: np.ndarray) -> np.ndarray:
    """Return which entries of the environment's own actions (batch, entry) are not in its space."""
    low, high = action_bounds(spaces)
    slack = SLACK * (high - low) * spaces.is_continuous
    inside = (low - slack <= actions) & (actions <= high + slack)
    return ~(inside if spaces.is_continuous else inside & (actions == actions.round()))


def encode_actions(spaces: Spaces, actions: np.ndarray) -> np.ndarray:
    """Convert the environment's valid actions (batch, entry) to the agent's, as `Spaces.from_action` does."""
    low, high = action_bounds(spaces)
    if not spaces.is_continuous:
        return np.ravel_multi_index(tuple((actions - low).astype(int).T), spaces.action_counts)
    scaled = 2 * (actions.astype(np.float32) - low) / np.where(high > low, high - low, 1) - 1
    return scaled.clip(-1, 1).astype(np.float32)


def _check_ends(rows: Rows) -> None:
    """Raise if the step that ends an episode is followed by more than the episode's last observation."""
    for name, ended in [("terminated", rows.terminated), ("truncated", rows.truncated)]:
        goes_on = ~rows.is_last[1:] | rows.is_filled[1:] & (name == "terminated")
        if (wrong := (ended & ~rows.is_last)[:-1] & goes_on).any():
            cause = "the episode ends here, and its next row has another step. A row is out of order"
            raise ConfigError(f"{rows.place(int(wrong.argmax()))}, column {name}: {cause}, or has the wrong episode")


def _encode(rows: Rows, field: Field, part: Part) -> np.ndarray:
    """Return one part of each observation as bytes, (row, byte)."""
    values = field.values
    if values.dtype.kind == "f":
        rows.reject(field, ~(np.abs(values) <= FLOAT32_MAX), "is too large")
    if part.counts or (part.dtype == "uint8" and values.dtype != np.uint8):
        low = np.array(part.starts or [0])
        high = low + (part.counts or 256) - 1
        outside = (values < low) | (values > high) | (values != values.round())
        rows.reject(field, outside, f"is outside the observation space's whole numbers, {low.min()} to {high.max()}")
    values = np.ascontiguousarray(values, part.dtype)
    return (values + 0.0 if values.dtype.kind == "f" else values).view(np.uint8)  # a spreadsheet writes −0 as 0


def _legal(rows: Rows, spaces: Spaces, steps: np.ndarray, action: np.ndarray) -> np.ndarray:
    """Return each row's legal actions. Where the log has no masks, or an episode's end has none, all are."""
    if rows.mask is None:
        return np.ones((len(rows.is_last), spaces.actions), np.uint8)
    flags, counts = rows.mask.values, spaces.action_counts
    if flags.shape[1] not in (spaces.actions, sum(counts)):
        raise ConfigError(f"its action_mask has {flags.shape[1]} entries, for {spaces.actions} actions")
    rows.reject(rows.mask, ~np.isin(flags, (0, 1)) & ~rows.is_last[:, None], "is not 0 or 1")
    legal = flags == 1
    if len(counts) > 1 and flags.shape[1] == sum(counts):  # each entry of an action has its own mask
        entries = np.indices(counts).reshape(len(counts), -1) + np.cumsum([0, *counts[:-1]])[:, None]
        legal = legal[:, entries].all(1)
    legal |= (rows.is_last & ~legal.any(1))[:, None]
    illegal = np.zeros((len(legal), 1), bool)
    illegal[steps, 0] = ~legal[steps, action]
    rows.reject(rows.action, illegal, "is an action that the row's action_mask forbids")
    return legal.astype(np.uint8)
