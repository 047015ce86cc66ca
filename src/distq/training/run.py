"""One agent in training: its algorithm and its data, and how they are started, saved and restored."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import Callback
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.utils._pytree import tree_map_only

from distq.agent.agent import Agent, load, weights_sha256
from distq.agent.transfer import transfer
from distq.algorithms.base import Update
from distq.envs.observations import decode
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.exploration.base import Decision
from distq.storage.folder import Row
from distq.training.datamodule import ReplayDataModule
from distq.training.offline import LogDataModule
from distq.training.progress import Progress
from distq.training.record import RunRecord


class Run:
    def __init__(
        self,
        record: RunRecord,
        spaces: Spaces,
        policy_data: Any,
        device: torch.device,
        progress: Progress,
        callbacks: Sequence[Callback],
    ) -> None:
        """`callbacks` are the user's."""
        self.record, self.settings, self.progress, self.callbacks = record, record.settings, progress, callbacks
        self.source = self._load_source() if record.saved is None and self.settings.init is not None else None
        # Weights and stored frames belong to one order of an observation's parts, and the frames to one dtype.
        if record.spaces is not None:
            spaces = spaces.arranged_like(record.spaces, with_dtypes=True)
        elif self.source is not None:
            spaces = spaces.arranged_like(self.source.spaces)
        self.spaces, self.policy_data = spaces, policy_data
        self.algorithm = self.settings.build_algorithm(spaces, policy_data, device)
        kind = LogDataModule if self.settings.data else ReplayDataModule
        self.data = kind(self.settings, spaces, device, record.job.replay_on_gpu)
        self.gradients: list[Tensor] = []  # of the latest update, if there has been one since the last row

    def start(self) -> None:
        """Start afresh, from another run's weights, or from this run's checkpoint."""
        if self.record.saved is not None:
            self._restore(self.record.saved)
            return
        if self.source is not None:
            self._start_from(self.source)
        self.data.start(self.record.folder)

    def acting_inputs(self) -> list[Tensor]:
        """Move the acting noise to this step. Return what the environments show, and any thresholds."""
        self.algorithm.acting_noise.seek(self.data.step)
        frames = self.data.buffer.current_frames()
        if not self.algorithm.policy.has_threshold:
            return [frames]
        return [frames, self.algorithm.thresholds.follow(self.data.buffer, decode(self.spaces, frames))]

    def decide(self) -> Decision:
        frames, *threshold = self.acting_inputs()
        return self.algorithm.act(decode(self.spaces, frames), *threshold)

    def begin_update(self) -> None:
        self.data.rescale(self.algorithm)
        self.algorithm.begin_update(self.data.step)

    def end_update(self, update: Update) -> None:
        self.gradients = update.gradients
        if update.priority is not None:
            self.data.sampler.prioritize(update.priority)
        self.algorithm.end_update(self.data.step)

    def take_metrics(self) -> Row:
        """Return the metrics of the training since the last call."""
        row = self.algorithm.metrics.means() | self.data.collector.metrics(self.data.step)
        if self.gradients:
            row["train/grad_norm"] = float(get_total_norm(self.gradients))
        self.algorithm.metrics.reset()
        self.data.collector.reset_metrics()
        self.gradients = []
        return row

    def snapshot(self, weights: dict[str, Any] | None = None) -> dict[str, Any]:
        """Return all that an `Agent` needs, by default with the weights that act."""
        weights = cpu_copy(weights or self.algorithm.acting.state_dict())
        return {
            "config": self.record.job.config,
            "spaces": self.spaces.model_dump(),
            "weights": weights,
            "sha256": weights_sha256(weights),
            "scaling": cpu_copy(self.algorithm.scaling.state_dict()),
            "grid": cpu_copy(self.algorithm.online.grid),
            "policy": self.policy_data,
            "step": self.data.step,
        }

    def state_dict(self) -> dict[str, Any]:
        """Return what a resume needs beside the data."""
        return {
            "algorithm": cpu_copy(self.algorithm.state_dict()),
            "gradients": cpu_copy([get_total_norm(self.gradients)] if self.gradients else []),  # only their norm
            "spaces": self.spaces.model_dump(),
            "history": vars(self.record.history),
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        try:
            self.algorithm.load_state_dict(saved["algorithm"])
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            raise ConfigError(f"the network no longer fits {self.record.folder.checkpoint}. {cause}") from error
        self.gradients = saved["gradients"]
        self.data.restore(self.record.folder, saved["data"], self.progress.heartbeat)
        self.record.history.is_altered |= not self.data.collector.envs.is_exact
        if self.data.restarts > saved["data"]["restarts"]:
            self.progress.info("The environment did not repeat itself, so a new episode starts. The resume is inexact.")
        elif not self.data.collector.envs.is_exact:
            self.progress.info("The environment has repeated only its current episode, so the resume is inexact.")
        if saved["callbacks"].keys() != {callback.state_key for callback in self.callbacks}:
            self.record.history.is_altered, self.record.history.callback_metrics = True, {}
            self.progress.info("This launch has other callbacks than the last, so this resume is not exact.")

    def _load_source(self) -> Agent:
        try:
            return load(str(self.settings.init))
        except ConfigError as error:
            raise ConfigError(f"init={self.settings.init}: {error}") from error

    def _start_from(self, source: Agent) -> None:
        path = self.settings.init
        try:
            fresh = transfer(source, self.algorithm)
        except ConfigError as error:
            raise ConfigError(f"init={path}: {error}") from error
        self.record.history.init = {"sha256": source.saved["sha256"], "step": source.step, "fresh_layers": fresh}
        notes = [f"Starting from the weights of {path}, at its step {source.step:,}."]
        before, now = (
            [".".join(map(str, part.path)) for part in spaces.parts] for spaces in (source.spaces, self.spaces)
        )
        if before != now:
            notes.append(f"Its observation had the parts {before}, and this one has {now}.")
        if fresh:
            notes.append(f"These layers do not fit, and start afresh: {', '.join(fresh)}.")
        self.progress.info(" ".join(notes))


def cpu_copy(tree: Any) -> Any:
    """Copy all tensors to the CPU. A view of a pack's memory would be saved with all of that memory."""
    return tree_map_only(Tensor, lambda tensor: tensor.detach().to("cpu", copy=True), tree)
