"""Transitions and frames in two rings. Each frame is stored once, and a transition points at its frames."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from distq.envs.spaces import Action, Spaces
from distq.maths.returns import stored_returns
from distq.replay.batch import Sample
from distq.replay.frames import Frames, HostFrames, send

SAMPLED_STEPS, SAMPLED_BYTES = 8192, 2**21  # the most that statistics of the observations are taken from


class Transition(NamedTuple):
    """One step of one environment."""

    action: Action
    reward: float
    frame: np.ndarray  # what the step led to
    terminal: bool  # whether what follows has no value: after a terminal state, a lost life or a finite horizon
    first_frame: np.ndarray | None  # of the next episode, if this one is done
    cuts_trace: bool = False  # whether the n-step returns of earlier steps must stop before this action


class Ring(NamedTuple):
    """Slots (slot, byte), and how many writes they have had."""

    slots: np.ndarray | Frames
    written: int


def _record(spaces: Spaces) -> np.dtype:
    """Return a transition's dtype. `frames[:-1]` are its observation's slots, and `frames[1:]` the next one's."""
    action = ("action", "f4", (len(spaces.action_low),)) if spaces.is_continuous else ("action", "i4")
    flags = [("bootstraps", "?"), ("done", "?"), ("cuts_trace", "?")]
    return np.dtype([("frames", "i4", (spaces.frame_stack + 1,)), action, ("reward", "f4"), *flags], align=True)


def footprint(spaces: Spaces, capacity: int, frame_bytes: int | None = None) -> int:
    """Return the bytes that a full buffer takes. `frame_bytes` is a frame's size once it is compressed."""
    return capacity * ((frame_bytes or spaces.frame_bytes) + _record(spaces).itemsize + 8)


class ReplayBuffer:
    """Transition number t comes from environment t mod `envs`, so its successor is t + `envs`.

    The last observation of an episode takes a frame of its own only if the episode was truncated, since
    only then does its value count, or if sequences are sampled. Such frames push old transitions out a little early.
    """

    def __init__(
        self,
        spaces: Spaces,
        envs: int,
        capacity: int,
        n_step: int,
        gamma: float,
        device: torch.device,
        frames: Callable[..., Frames] = HostFrames,
        sequence_length: int = 0,
    ) -> None:
        self.spaces, self.envs, self.capacity = spaces, envs, capacity
        self.n_step, self.gamma, self.device = n_step, gamma, device
        self.stack = spaces.frame_stack
        self.sequence_length, self.lookahead = sequence_length, max(n_step, sequence_length)
        self.size = capacity + 2 * (self.stack + self.lookahead) * envs
        self.frames = frames(self.size, spaces.frame_bytes, device)
        self.transitions = np.zeros(capacity, _record(spaces))
        self.outlives = np.zeros(self.size, np.int64)  # no transition from here on uses the frame
        self.current = [[0] * self.stack for _ in range(envs)]  # the slots of what each environment shows
        self.steps = self.frames_written = self.oldest = 0
        self.holds_reward = False  # whether any reward so far was other than 0

    def __len__(self) -> int:
        return self.steps - self.oldest

    @property
    def complete(self) -> int:
        """Return the number of the first transition that still lacks some of the steps that a sample needs."""
        return self.steps - (self.lookahead - 1) * self.envs

    def begin(self, env: int, frame: np.ndarray) -> None:
        """Start an episode, and end any that was under way as if by a time limit."""
        if self.steps:
            self.transitions["done"][(self.steps - self.envs + env) % self.capacity] = True
        self.current[env] = [self._write(frame)] * self.stack

    def add(self, transitions: Sequence[Transition]) -> None:
        """Store a step of every environment."""
        for env, (action, reward, frame, terminal, first_frame, cuts_trace) in enumerate(transitions):
            done = first_frame is not None
            self.holds_reward |= reward != 0
            skips_frame = done and terminal and not self.sequence_length
            slot = self._write(first_frame if skips_frame and first_frame is not None else frame)
            slots = [*self.current[env], slot]
            self.transitions[(self.steps + env) % self.capacity] = slots, action, reward, not terminal, done, cuts_trace
            if first_frame is None:
                self.current[env] = slots[1:]
            else:
                self.current[env] = [slot if skips_frame else self._write(first_frame)] * self.stack
        self.steps += self.envs
        self.oldest = max(self.oldest, self.steps - self.capacity)

    def current_frames(self) -> Tensor:
        """Return each environment's current frames, (env, stack, byte)."""
        return self.frames.read(np.array(self.current))

    def last_rewards(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each environment's latest reward, and whether its return ended there."""
        last = self.transitions.take(np.arange(self.steps - self.envs, self.steps) % self.capacity)
        return last["reward"].copy(), last["done"] | ~last["bootstraps"]

    def sample_frames(self) -> Tensor:
        """Return observations (any, stack, byte) from all over the replay. They change only as the replay does."""
        count = max(1, min(SAMPLED_STEPS, SAMPLED_BYTES // (self.stack * self.frames.shape[1])))
        stride = 2 ** (len(self) // count).bit_length()
        starts = np.arange(self.oldest - self.oldest % stride, self.steps, stride)
        # The golden ratio picks one step of each stretch, so that no period of the episodes hides some from it.
        numbers = starts + (starts // stride * 0.6180339887 % 1 * stride).astype(np.int64)
        numbers = numbers.clip(self.oldest, self.steps - 1)
        return self.frames.read(self.transitions["frames"][numbers % self.capacity, :-1])

    def returns(self) -> np.ndarray:
        """Return the discounted return of each stored step, from the oldest step to the newest."""
        numbers = np.arange(self.oldest + -self.oldest % self.envs, self.steps).reshape(-1, self.envs).T
        steps = self.transitions.take(numbers % self.capacity)
        return stored_returns(steps["reward"], steps["bootstraps"], steps["done"], self.gamma).T.ravel()

    def read(self, numbers: np.ndarray, weight: np.ndarray | float) -> Sample:
        """Return the n-step transitions that start at `numbers` (batch,)."""
        first = last = self.transitions.take(numbers % self.capacity)
        values = np.empty((first["action"][0].size + 3, len(numbers)), np.float32)
        values[:-3], values[-1] = first["action"].T, weight
        if self.n_step == 1:
            values[-3], values[-2] = first["reward"], self.gamma * first["bootstraps"]
        else:
            values[-3], values[-2], last = self._n_steps(numbers)
        slots = np.array([first["frames"][:, :-1], last["frames"][:, 1:]])
        sequences = self._sequences(numbers) if self.sequence_length else ()
        return Sample(self.frames.read(slots), send(values, self.device), *sequences)

    def rings(self) -> dict[str, Ring]:
        """Return the large arrays, as views to save from or to load into."""

        def slots(array: np.ndarray) -> np.ndarray:
            return array.view(np.uint8).reshape(len(array), -1)

        return {
            "frames": Ring(self.frames, self.frames_written),
            "outlives": Ring(slots(self.outlives), self.frames_written),
            "transitions": Ring(slots(self.transitions), self.steps),
        }

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("steps", "oldest", "frames_written", "current", "holds_reward")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps, self.oldest = state["steps"], state["oldest"]
        self.frames_written, self.current = state["frames_written"], list(state["current"])
        self.holds_reward = state["holds_reward"]

    def _n_steps(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the discounted reward, the discount and the last record of n steps, or fewer up to an end or a cut."""
        ahead, samples = np.arange(self.n_step)[:, None], np.arange(len(numbers))
        steps = self.transitions.take((numbers + ahead * self.envs) % self.capacity)  # (n, batch)
        stops = steps["done"] | ~steps["bootstraps"]
        stops[:-1] |= steps["cuts_trace"][1:]
        stops[-1] = True
        end = stops.argmax(0)
        reward = (self.gamma**ahead * steps["reward"] * (ahead <= end)).sum(0)
        last = steps[end, samples]
        return reward, self.gamma ** (end + 1) * last["bootstraps"], last

    def _sequences(self, numbers: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the frames and the numbers of the single steps from `numbers` on, as a `Sample` holds them."""
        ahead = np.arange(self.sequence_length)
        ends = self.transitions["done"].take((numbers[:, None] + ahead * self.envs) % self.capacity)  # (batch, K)
        ends[:, -1] = True
        last = ends.argmax(1)[:, None]
        steps = self.transitions.take((numbers[:, None] + np.minimum(ahead, last) * self.envs) % self.capacity)
        valid = ahead <= last
        slots = np.concatenate([steps["frames"][:, :1, :-1], steps["frames"][:, :, 1:]], 1)
        actions = np.moveaxis(steps["action"].reshape(*valid.shape, -1), -1, 0)
        discounts = self.gamma * steps["bootstraps"]
        rows = [*actions, valid * steps["reward"], valid * discounts, valid, valid & steps["cuts_trace"]]
        return self.frames.read(slots), send(np.array(rows, np.float32), self.device)

    def _write(self, frame: np.ndarray) -> int:
        slot = self.frames_written % self.size
        self.frames_written += 1
        self.oldest = max(self.oldest, self.outlives.item(slot))
        self.outlives[slot] = self.steps + (self.stack + 1) * self.envs
        self.frames.write(slot, frame)
        return slot
