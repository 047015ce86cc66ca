"""The DataModule of a run that learns from a log."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from distq.analysis.evaluation.offline import split_episodes
from distq.data.buffer import LogBuffer
from distq.errors import ConfigError
from distq.maths.distribution import midpoints
from distq.maths.robust import centre_and_spread
from distq.networks.behaviour import Behaviour
from distq.training.datamodule import ReplayDataModule

FEWEST_UPDATES, NEW_SHARE = 200, 0.05  # of all updates so far, between two fits of the returns
BATCHES = 16  # whose targets a fit looks at
TAIL = 0.01  # of a target, which a fit leaves out. A softmax's stray mass would push the atoms outwards for ever


class NoCollector:
    """This takes the place of the `Collector`, since a log has no training environments."""

    envs = SimpleNamespace(is_exact=True)

    def _nothing(self, *args: Any) -> dict[Any, Any]:
        return {}

    start = metrics = reset_metrics = state_dict = load_state_dict = reopen = close = _nothing


class LogDataModule(ReplayDataModule):
    """The replay is filled once, and a step of the clock is one update."""

    buffer: LogBuffer

    def sources(self, device: torch.device, on_device: bool) -> tuple[Any, Any]:
        settings, data = self.settings, self.settings.data
        assert data is not None
        if data.read(settings.env.spaces()).sha256 != data.sha256:
            raise data.refusal(ConfigError("it has changed since the launch"))
        self.source, self.log = data, data.read(self.spaces)
        episodes, _ = split_episodes(self.log, settings)
        gamma, length = settings.agent.gamma, settings.replay.sequence_length
        return LogBuffer(self.log, episodes, gamma, device, settings.env.clip_rewards, length), NoCollector()

    def act(self, decide: Any, send: bool) -> None:
        """Do nothing, since no environment waits for an action."""

    def collect(self) -> None:
        self.buffer.steps += 1

    @torch.no_grad()
    def rescale(self, algorithm: Any) -> None:
        """Fit the units to the log's returns and to draws from the targets, since another policy has other returns."""
        scaling, buffer, updates = algorithm.scaling, self.buffer, algorithm.updates
        if updates < scaling.next_update:
            return
        scaling.next_update = updates + max(FEWEST_UPDATES, int(NEW_SHARE * updates))
        if not updates:
            scaling.fit_observations(buffer)
            scaling.fit_returns(buffer.sampled_returns)
            deviation = centre_and_spread(buffer.sampled_returns[:, None])[1].item()
            for model in (module for module in algorithm.modules() if isinstance(module, Behaviour)):
                model.caution.fill_(self.source.caution * deviation)
            return
        # The same transitions and levels each time, so that the atoms come to rest once Z does.
        numbers = buffer.spread(BATCHES * self.config.batch_size)
        algorithm.noise.seek(updates)
        with algorithm.noise.seeding_globals():
            batch = algorithm.with_thresholds(buffer.read(numbers, 1.0).batch(self.spaces))
            target_z = algorithm.head.reported(algorithm.compute_target(batch)).sorted()
        levels = TAIL + (1 - 2 * TAIL) * midpoints(len(numbers), target_z.atoms)
        drawn = target_z.sample(levels).cpu().numpy()
        if np.isfinite(drawn).all():  # if not, the check of the loss names the cause
            scaling.fit_returns(np.r_[buffer.sampled_returns, drawn])
