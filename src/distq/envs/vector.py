"""A run's training environments, stepped side by side, and how a resume brings new ones to the same state."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from traceback import walk_stack
from types import FrameType
from typing import Any

import numpy as np
import torch

from distq.envs.base import Environment
from distq.envs.check import Copy
from distq.envs.instance import InProcess, Start, Step
from distq.envs.spaces import Action, Spaces
from distq.envs.workers import Channel
from distq.errors import WorkerDied
from distq.maths.randomness import Stream, derive

REPLAY_LIMIT = 100_000  # the most steps of one copy that a resume repeats from the run's start


@dataclass
class Log:
    """All that it takes to bring a new copy to where this one is."""

    # Every action of the run. It is None if episodes are independent, and once it is too long or has a gap.
    history: list[Action] | None
    checksum: int = 0  # of all the steps in the history
    reseeds: int = 0
    next_seed: int = 0
    actions: list[Action] = field(default_factory=list)  # since the last seed
    state: Start | Step = field(init=False)


class Vector:
    """`send` gives each copy an action, and `receive` returns the steps. A copy whose episode ends resets at once.

    Its state changes only when all the steps have arrived, so it can be saved at any time, and after any failure.
    """

    def __init__(self, environment: Environment, spaces: Spaces, seed: int, info_keys: Sequence[str] = ()) -> None:
        environment.check_trainable()
        self.environment, self.spaces, self.seed, self.info_keys = environment, spaces, seed, info_keys
        self.is_independent, self.reseed_after = environment.is_independent, environment.reseed_after
        self.logs = [Log(None if self.is_independent else []) for _ in range(environment.num_envs)]
        self.stack = ExitStack()
        self.restoring: list[dict[str, Any]] | None = None  # the state that an unfinished replay leads to
        self.is_exact = True  # whether every replay has restored all that the copies remember
        self.open()

    def __len__(self) -> int:
        return len(self.logs)

    @property
    def legal(self) -> np.ndarray | None:
        """Return a flag (copy, action) for each action that may be taken now, if masks bind."""
        return np.array([log.state.legal for log in self.logs]) if self.spaces.masked else None

    def open(self) -> None:
        opened = open_copies(self.environment, len(self), self.seed, self.spaces, info_keys=self.info_keys)
        self.copies = self.stack.enter_context(opened)

    def close(self) -> None:
        self.stack.close()

    def reset(self, indices: Sequence[int] | None = None) -> dict[int, np.ndarray]:
        """Start an episode from a new seed in these copies, or in all. Return each one's first frame."""
        indices = range(len(self)) if indices is None else indices
        for index in indices:
            self.copies[index].send("reset", self._seed(index, self.logs[index].reseeds))
        for index in indices:
            self.logs[index].state = self.copies[index].receive()
            self._count_reseed(index)
        return {index: self.logs[index].state.frame for index in indices}

    def send(self, actions: Sequence[Action]) -> None:
        self._send(dict(enumerate(actions)))

    def receive(self) -> list[Step]:
        steps = [self.copies[index].receive() for index in self.sent]
        for (index, action), step in zip(self.sent.items(), steps, strict=True):
            log = self.logs[index]
            log.state = step.start or step
            log.actions.append(action)
            if step.done and len(log.actions) >= self.reseed_after:
                self._count_reseed(index)
            if log.history is not None:
                log.history.append(action)
                log.checksum = step.checksum(log.checksum)
                if len(log.history) > REPLAY_LIMIT:
                    log.history = None
        return steps

    def state_dict(self) -> list[dict[str, Any]]:
        if self.restoring is not None:
            return self.restoring
        dtype = torch.float32 if self.spaces.is_continuous else torch.int16
        states = []
        for log in self.logs:
            state = {"reseeds": log.reseeds, "frame": torch.tensor(log.state.frame), "score": log.state.score}
            state["actions"] = torch.tensor(log.actions, dtype=dtype)
            if log.history is not None:
                state |= {"history": torch.tensor(log.history, dtype=dtype), "checksum": log.checksum}
            states.append(state)
        return states

    def load_state_dict(
        self, states: list[dict[str, Any]], heartbeat: Callable[[], None], restart: bool = False
    ) -> dict[int, np.ndarray]:
        """Repeat the saved actions in new copies, unless told to `restart`.

        A copy that this does not restore starts a new episode. Return the first frame of each of those.
        """
        self.restoring, scripts = states, {}
        for index, saved in enumerate(() if restart else states):
            if "history" in saved:
                self.logs[index], scripts[index] = Log([]), saved["history"].tolist()
            else:
                self.logs[index], scripts[index] = Log(None, reseeds=saved["reseeds"] - 1), saved["actions"].tolist()
                self.is_exact &= self.is_independent
        self._repeat(scripts, heartbeat)
        lost = [index for index, saved in enumerate(states) if index not in scripts or not self._is_at(index, saved)]
        for index in lost:  # a restart skips the next seed, which may be the one that failed
            self.logs[index] = Log(None, reseeds=states[index]["reseeds"] + restart)
            self.is_exact = False
        frames = self.reset(lost)
        self.restoring = None
        return frames

    def _repeat(self, scripts: dict[int, list[Action]], heartbeat: Callable[[], None]) -> None:
        """Play the scripts side by side. One that meets an illegal action has gone another way, and is dropped."""
        self.reset(list(scripts))
        for turn in range(max(map(len, scripts.values()), default=0)):
            heartbeat()
            actions = {index: script[turn] for index, script in scripts.items() if turn < len(script)}
            for index, action in list(actions.items()):
                if (legal := self.logs[index].state.legal) is not None and not legal[action]:
                    del actions[index], scripts[index]
            self._send(actions)
            self.receive()

    def _is_at(self, index: int, saved: dict[str, Any]) -> bool:
        log = self.logs[index]
        return (
            (log.reseeds, log.state.score) == (saved["reseeds"], saved["score"])
            and (log.history is None or log.checksum == saved.get("checksum", log.checksum))
            and np.array_equal(log.state.frame, saved["frame"].numpy())
        )

    def _send(self, actions: dict[int, Action]) -> None:
        self.sent = actions
        for index, action in actions.items():
            log = self.logs[index]
            seed = log.next_seed if len(log.actions) + 1 >= self.reseed_after else None
            self.copies[index].send("step_or_reset", action, seed)

    def _count_reseed(self, index: int) -> None:
        log = self.logs[index]
        log.reseeds, log.actions = log.reseeds + 1, []
        log.next_seed = self._seed(index, log.reseeds)

    def _seed(self, index: int, reseeds: int) -> int:
        return derive(self.seed, Stream.EPISODES, index, reseeds)


def open_copies(
    environment: Environment, count: int, run_seed: int, spaces: Spaces, **options: Any
) -> AbstractContextManager[list[Copy]]:
    """Open copies whose constructors draw the same in all of a run, in training and in evaluation."""
    return environment.open(count, derive(run_seed, Stream.EPISODES), spaces, **options)


def abandon_wait(frame: FrameType | None) -> None:
    """Raise from a signal handler if the signal came during a wait for an environment, which may be hanging."""
    waits = (Channel.receive.__code__, InProcess.receive.__code__)
    if frame is not None and any(caller.f_code in waits for caller, _ in walk_stack(frame)):
        raise WorkerDied("the environment did not answer")
