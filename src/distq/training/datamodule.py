"""The replay, the environments that fill it, and the clock that says when an update is due."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from pytorch_lightning import LightningDataModule

from distq.algorithms.base import Algorithm
from distq.envs.observations import Observation, decode
from distq.envs.spaces import Spaces
from distq.exploration.base import Decision
from distq.replay.batch import Sample
from distq.replay.buffer import ReplayBuffer
from distq.replay.frames import CompressedFrames, DeviceFrames, Frames, HostFrames
from distq.settings import Settings
from distq.storage import checkpoint
from distq.storage.folder import RunFolder
from distq.training.collector import Collector, FirstFrames


class ReplayDataModule(LightningDataModule):
    def __init__(self, settings: Settings, spaces: Spaces, device: torch.device, on_device: bool = False) -> None:
        """With `on_device`, the replay's frames stay in the GPU's memory."""
        super().__init__()
        self.settings, self.spaces, self.config = settings, spaces, settings.agent
        self.buffer, self.collector = self.sources(device, on_device)
        self.sampler = settings.replay.sampler(self.buffer, settings.seed)
        self.samples_drawn = 0
        self.restarts = 0  # the times that an environment did not repeat itself, and began a new episode

    def sources(self, device: torch.device, on_device: bool) -> tuple[ReplayBuffer, Collector]:
        settings, spaces = self.settings, self.spaces
        frames: Callable[..., Frames] = CompressedFrames if settings.env.compress_frames else HostFrames
        buffer = ReplayBuffer(
            spaces,
            settings.env.num_envs,
            settings.replay.capacity,
            settings.agent.n_step,
            settings.agent.gamma,
            device,
            partial(DeviceFrames, planned=settings.steps) if on_device else frames,
            settings.sequence_length,
        )
        return buffer, Collector(settings, spaces, self.observation)

    def rescale(self, algorithm: Algorithm) -> None:
        algorithm.scaling.follow(self.buffer, algorithm.updates)

    def train_dataloader(self) -> "Epochs":
        return Epochs(self._epoch)

    def _epoch(self) -> Iterator[Sample]:
        """Act, send, give the samples that are due, receive and store, until the next evaluation."""
        module: Any = self.trainer and self.trainer.lightning_module
        while True:
            with module.profile("act"):
                self.act(module.decide, send=not module.recorder.is_due())
            while self.update_due:
                yield self.sample()
            if not module.pause_if_due():
                return
            with module.profile("step"):
                module.collect()

    @property
    def step(self) -> int:
        """Return the run's one clock: the steps that are stored, summed over its environments."""
        return self.buffer.steps

    @property
    def update_due(self) -> bool:
        return self.samples_drawn < self.config.updates_by(self.step) and self.buffer.complete > 0

    def observation(self) -> Observation:
        return decode(self.spaces, self.buffer.current_frames())

    def act(self, decide: Callable[[], Decision], send: bool) -> None:
        """Choose the next actions, unless that is done. With `send`, the simulators work on them during the updates."""
        if self.collector.actions is None:
            self.collector.choose(self.step, decide)
        if send:
            self.collector.send()

    def collect(self) -> None:
        """Receive and store a step of every environment, if their actions are chosen."""
        if self.collector.actions is not None:
            self.buffer.add(self.collector.receive())

    def sample(self) -> Sample:
        self.samples_drawn += 1
        return self.sampler.sample(self.config.batch_size)

    @contextmanager
    def training_envs_closed(self, heartbeat: Callable[[], None] | None) -> Iterator[None]:
        """Where copies share a simulator, close training's meanwhile. With a `heartbeat`, restore it afterwards."""
        if needs_one_copy := self.settings.needs_one_copy:
            self.collector.close()
        yield
        if needs_one_copy and heartbeat:
            self._restart(self.collector.reopen(heartbeat))

    def start(self, folder: RunFolder) -> None:
        checkpoint.prune(folder, self.buffer.rings(), self.restarts)
        self._begin_episodes(self.collector.start())

    def save(self, folder: RunFolder, rest: dict[str, Any]) -> None:
        """Write the replay's new blocks, and then the checkpoint, which also holds the `rest` of the run."""
        checkpoint.save_run(folder, rest | {"data": self.saved_state()}, self.buffer.rings(), self.restarts)

    def saved_state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("buffer", "sampler", "collector")}
        return parts | {"samples_drawn": self.samples_drawn, "restarts": self.restarts}

    def restore(self, folder: RunFolder, state: dict[str, Any], heartbeat: Callable[[], None]) -> None:
        self.samples_drawn, self.restarts = state["samples_drawn"], state["restarts"]
        self.buffer.load_state_dict(state["buffer"])
        checkpoint.load_rings(folder, self.buffer.rings(), self.restarts)
        # A new episode would change the rings, and so the names of the blocks that the checkpoint needs.
        checkpoint.prune(folder, self.buffer.rings(), self.restarts)
        self.sampler.load_state_dict(state["sampler"])
        self._restart(self.collector.load_state_dict(state["collector"], heartbeat))

    def _restart(self, frames: FirstFrames) -> None:
        self._begin_episodes(frames)
        self.restarts += bool(frames)

    def _begin_episodes(self, frames: FirstFrames) -> None:
        for env, frame in frames.items():
            self.buffer.begin(env, frame)


class Epochs:
    """A loader that runs `epoch` afresh each time that it is iterated."""

    def __init__(self, epoch: Callable[[], Iterator[Sample]]) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[Sample]:
        return self.epoch()

    def __len__(self) -> int:
        return sys.maxsize  # without a length, Lightning would draw each batch one step early
