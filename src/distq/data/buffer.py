"""A replay that is filled once, from a log."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from distq.data.log import Log
from distq.maths.returns import stored_returns
from distq.replay.buffer import SAMPLED_BYTES, SAMPLED_STEPS, ReplayBuffer, Ring
from distq.replay.frames import HostFrames


class LogBuffer(ReplayBuffer):
    """This buffer shares the log's frames. Its `steps` is only the run's clock, which counts updates."""

    frames: HostFrames

    def __init__(
        self,
        log: Log,
        episodes: np.ndarray,
        gamma: float,
        device: torch.device,
        clips_rewards: bool = False,
        sequence_length: int = 0,
    ) -> None:
        """Fill the buffer with the steps of these `episodes`, which may repeat."""
        steps = log.steps_of(episodes)
        super().__init__(log.spaces, 1, len(steps), 1, gamma, device, sequence_length=sequence_length)
        self.frames.array, transitions = log.frames, self.transitions
        row, self.position, terminal = log.row[steps], log.position[steps], log.terminal[steps]
        for age in range(self.stack):
            transitions["frames"][:, self.stack - 1 - age] = row - np.minimum(age, self.position)
        # As in any replay, the observation after a terminal step is kept only for sequences.
        transitions["frames"][:, -1] = row + (log.has_next[steps] if sequence_length else ~terminal)
        transitions["action"] = log.action[steps]
        transitions["reward"] = log.reward[steps].clip(-1, 1) if clips_rewards else log.reward[steps]
        transitions["bootstraps"] = ~terminal
        transitions["done"] = np.r_[self.position[1:] == 0, True]
        transitions["cuts_trace"] = True  # the logged actions are another policy's

    def __len__(self) -> int:
        return self.capacity

    @property
    def complete(self) -> int:
        return self.capacity

    def spread(self, count: int) -> np.ndarray:
        """Return `count` transitions from all over it. The golden ratio keeps any period from hiding some."""
        return (np.arange(count) * 0.6180339887 % 1 * len(self)).astype(np.int64)

    def sample_frames(self) -> Tensor:
        count = max(1, min(SAMPLED_STEPS, SAMPLED_BYTES // (self.stack * self.frames.shape[1])))
        return self.frames.read(self.transitions["frames"][self.spread(count), :-1])

    def returns(self) -> np.ndarray:
        steps = self.transitions[None]
        return stored_returns(steps["reward"], steps["bootstraps"], steps["done"], self.gamma)[0]

    @cached_property
    def sampled_returns(self) -> np.ndarray:
        """Return the lowest and the highest return, and a sample of the others."""
        returns = self.returns()
        return np.r_[returns.min(), returns.max(), returns[self.spread(SAMPLED_STEPS // 4)]]

    def rings(self) -> dict[str, Ring]:
        """Return nothing for a checkpoint to save, since a resume reads the log again."""
        return {}
