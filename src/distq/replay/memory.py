"""Transitions and frames in two rings. Each frame is stored once, and a transition points at its frames."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from distq.envs.spaces import Spaces
from distq.replay.frames import DeviceFrames, HostFrames, send


class Batch(NamedTuple):
    """Two blocks, so that it reaches a GPU in two copies. Each property is (member, batch, ...)."""

    frames: Tensor  # (2, member, batch, stack, byte)
    numbers: Tensor  # (4, member, batch)

    @property
    def observation(self) -> Tensor:
        return self.frames[0]

    @property
    def next_observation(self) -> Tensor:
        return self.frames[1]

    @property
    def action(self) -> Tensor:
        return self.numbers[0].long()

    @property
    def reward(self) -> Tensor:
        """The discounted sum over up to n steps."""
        return self.numbers[1]

    @property
    def discount(self) -> Tensor:
        """What multiplies the value of `next_observation`: 0 after a terminal."""
        return self.numbers[2]

    @property
    def weight(self) -> Tensor:
        """The importance weight."""
        return self.numbers[3]


class Ring(NamedTuple):
    """One member's slots (slot, byte), and how many writes they have had."""

    slots: Tensor
    written: int


def _record(stack: int) -> np.dtype:
    """`frames[:-1]` are the slots of the observation, and `frames[1:]` those of the next one."""
    fields = [
        ("frames", "i4", (stack + 1,)),
        ("action", "i4"),
        ("reward", "f4"),
        ("alive", "?"),
        ("ended", "?"),
    ]
    return np.dtype(fields, align=True)


def footprint(spaces: Spaces, capacity: int) -> int:
    """The bytes that one member's full replay takes."""
    return capacity * (spaces.frame_bytes + _record(spaces.frame_stack).itemsize + 8)


class Memory:
    """Transition number t comes from environment t mod `envs`, so its successor is t + `envs`.

    The last observation of an episode takes a frame of its own only if the episode was cut short, since
    only then does its value count. Such frames push old transitions out a little early.
    """

    def __init__(
        self,
        spaces: Spaces,
        members: int,
        envs: int,
        capacity: int,
        n_step: int,
        gamma: float,
        device: torch.device,
        on_device: bool = False,
    ) -> None:
        self.envs, self.capacity, self.n_step, self.gamma, self.device = envs, capacity, n_step, gamma, device
        self.stack = spaces.frame_stack
        self.size = capacity + 2 * (self.stack + n_step) * envs
        self.frames = (DeviceFrames if on_device else HostFrames)(members * self.size, spaces.frame_bytes, device)
        self.transitions = np.zeros((members, capacity), _record(self.stack))
        self.outlives = np.zeros((members, self.size), np.int64)  # no transition from here on uses the frame
        self.current = np.zeros((members, envs, self.stack), np.int32)
        self.frames_written = np.zeros(members, np.int64)
        self.oldest = np.zeros(members, np.int64)
        self.steps = 0
        self._members = np.arange(members)[:, None]
        self._first_frame, self._first_record = self._members[..., None] * self.size, self._members * capacity
        self._envs = np.arange(envs)

    @property
    def complete(self) -> int:
        """Transitions from `oldest` up to this one have all their n steps."""
        return self.steps - (self.n_step - 1) * self.envs

    def begin(self, member: int, env: int, frame: np.ndarray) -> None:
        """Start an episode, and end any that was under way as if by a time limit."""
        if self.steps:
            self.transitions["ended"][member, (self.steps - self.envs + env) % self.capacity] = True
        self.current[member, env] = self._write_one(member, frame)

    def add(
        self,
        action: np.ndarray,
        reward: np.ndarray,
        alive: np.ndarray,
        ended: np.ndarray,
        frames: np.ndarray,
        last_frames: dict[tuple[int, int], np.ndarray],
    ) -> None:
        """Store a step of every environment; arrays are (member, env).

        Where an episode ended, `frames` has the first of the next one, and `last_frames` the last of it
        if it is still `alive`.
        """
        last_slots = {place: self._write_one(place[0], frame) for place, frame in last_frames.items()}
        slots = (self.frames_written[:, None] + self._envs) % self.size
        self.frames_written += self.envs
        self._write(self._members, slots, frames)

        record: np.ndarray = np.empty(action.shape, self.transitions.dtype)
        record["action"], record["reward"], record["alive"], record["ended"] = action, reward, alive, ended
        pointers = record["frames"]
        pointers[..., :-1], pointers[..., -1] = self.current, slots
        self.current = np.where(ended[..., None], pointers[..., -1:], pointers[..., 1:])
        for place, slot in last_slots.items():
            pointers[*place, -1] = slot
        self.transitions[:, (self.steps + self._envs) % self.capacity] = record
        self.steps += self.envs
        np.maximum(self.oldest, self.steps - self.capacity, out=self.oldest)

    def observation(self) -> Tensor:
        """What each environment shows now: (member, env, stack, byte)."""
        return self.frames.read(self._first_frame + self.current)

    def batch(self, numbers: np.ndarray, weight: np.ndarray) -> Batch:
        """The n-step transitions that start at `numbers` (member, batch)."""
        first = self._records(numbers)
        reward, discount = first["reward"].astype(float), self.gamma * first["alive"]
        following, going = first["frames"][..., 1:], ~first["ended"]
        for ahead in range(1, self.n_step):
            step = self._records(numbers + ahead * self.envs)
            reward += going * discount * step["reward"]
            discount = np.where(going, discount * self.gamma * step["alive"], discount)
            following = np.where(going[..., None], step["frames"][..., 1:], following)
            going &= ~step["ended"]
        frames = self.frames.read(self._first_frame + np.array([first["frames"][..., :-1], following]))
        return Batch(frames, send(np.array([first["action"], reward, discount, weight], np.float32), self.device))

    def rings(self, member: int) -> dict[str, Ring]:
        """The member's large arrays, as views to save from or to load into."""

        def slots(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array.view(np.uint8)).view(len(array), -1)

        frames = int(self.frames_written[member])
        return {
            "frames": Ring(self.frames.tensor.split(self.size)[member], frames),
            "outlives": Ring(slots(self.outlives[member]), frames),
            "transitions": Ring(slots(self.transitions[member]), self.steps),
        }

    def state_dict(self, member: int) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "oldest": int(self.oldest[member]),
            "frames_written": int(self.frames_written[member]),
            "current": self.current[member].tolist(),
        }

    def load_state_dict(self, member: int, state: dict[str, Any]) -> None:
        self.steps, self.oldest[member] = state["steps"], state["oldest"]
        self.frames_written[member], self.current[member] = state["frames_written"], state["current"]

    def _records(self, numbers: np.ndarray) -> np.ndarray:
        return self.transitions.take(self._first_record + numbers % self.capacity)

    def _write_one(self, member: int, frame: np.ndarray) -> int:
        slot = int(self.frames_written[member] % self.size)
        self.frames_written[member] += 1
        self._write(np.array([[member]]), np.array([[slot]]), frame[None, None])
        return slot

    def _write(self, members: np.ndarray, slots: np.ndarray, frames: np.ndarray) -> None:
        who, rows = members[:, 0], members * self.size + slots
        self.oldest[who] = np.maximum(self.oldest[who], self.outlives.take(rows).max(1))
        self.outlives.put(rows, self.steps + (self.stack + 1) * self.envs)
        self.frames.write(rows, frames)
