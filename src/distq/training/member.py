"""One run in training: its algorithm, its environments and its replay, and how they are saved and restored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.utils._pytree import tree_map_only

from distq.agent.agent import load, weights_sha256
from distq.agent.transfer import transfer
from distq.algorithms.actor_critic import ActorCritic
from distq.algorithms.q_learning import QLearning
from distq.envs.spaces import Action, Spaces
from distq.errors import BadInput
from distq.replay.buffer import ReplayBuffer, Transition
from distq.replay.frames import Frames
from distq.storage import checkpoint
from distq.storage.folder import Row
from distq.training.collector import Collector
from distq.training.monitor import Monitor
from distq.training.run import Run


class Member:
    def __init__(
        self,
        run: Run,
        spaces: Spaces,
        policy_data: Any,
        device: torch.device,
        frames: Callable[..., Frames],
        callbacks: Sequence[Callback],
    ) -> None:
        settings, agent = run.settings, run.settings.agent
        self.run, self.spaces, self.policy_data, self.callbacks = run, spaces, policy_data, callbacks
        self.algorithm = (ActorCritic if spaces.is_continuous else QLearning)(settings, spaces, policy_data, device)
        envs, capacity = settings.env.num_envs, settings.replay.capacity
        self.buffer = ReplayBuffer(spaces, envs, capacity, agent.n_step, agent.gamma, device, frames)
        self.sampler = settings.replay.sampler(self.buffer, settings.seed)
        self.collector = Collector(settings, spaces)
        self.gradients: list[Tensor] = []  # of the latest update, if there has been one since the last row

    def start(self, monitor: Monitor) -> None:
        """Afresh, or from the run's checkpoint."""
        run, saved = self.run, self.run.saved
        if saved is None:
            if run.settings.init is not None:
                self._start_from(run.settings.init, monitor)
            checkpoint.prune(run.folder, self.buffer.rings(), 0)
            self._begin_episodes(self.collector.start())
        else:
            self._restore(saved, monitor)

    def step(self, actions: list[Action]) -> list[Transition]:
        return self.collector.step(actions)

    def before_update(self) -> None:
        self.algorithm.scaling.follow(self.buffer, self.algorithm.updates)
        self.algorithm.before_update(self.buffer.steps)

    def metrics(self) -> Row:
        """Of the training since `reset_metrics`."""
        row = self.run.history.callback_metrics | self.algorithm.metrics.means()
        row |= self.collector.metrics(self.buffer.steps) | {"step": self.buffer.steps}
        return row | {"train/grad_norm": float(get_total_norm(self.gradients))} if self.gradients else row

    def reset_metrics(self) -> None:
        self.algorithm.metrics.reset()
        self.collector.reset_metrics()
        self.gradients = []

    def fingerprint(self) -> tuple[str, list[float]]:
        """Of what a callback is likely to change: the weights and the rates."""
        rates = [float(group["lr"]) for group in self.algorithm.optimizer.param_groups]
        return weights_sha256(_copied(self.algorithm.state_dict())), rates

    def online_sha256(self) -> str:
        return weights_sha256(_copied(self.algorithm.online.state_dict()))

    def snapshot(self) -> dict[str, Any]:
        """All that `Agent` needs."""
        weights = _copied(self.algorithm.acting.state_dict())
        return {
            "config": self.run.job.config,
            "spaces": self.spaces.model_dump(),
            "weights": weights,
            "sha256": weights_sha256(weights),
            "grid": _copied(self.algorithm.online.grid),
            "scaling": self.algorithm.scaling.state_dict(),
            "policy": self.policy_data,
            "step": self.buffer.steps,
        }

    def state_dict(self) -> dict[str, Any]:
        """With the buffer's rings, all that a resume needs."""
        return {
            "algorithm": _copied(self.algorithm.checkpoint()),
            "gradients": _copied([get_total_norm(self.gradients)] if self.gradients else []),  # only it is needed
            "buffer": self.buffer.state_dict(),
            "sampler": self.sampler.state_dict(),
            "collector": self.collector.state_dict(),
            "callbacks": {callback.state_key: callback.state_dict() for callback in self.callbacks},
            "history": vars(self.run.history),
        }

    @contextmanager
    def envs_set_aside(self, monitor: Monitor) -> Iterator[None]:
        """Where copies share a simulator, close training's meanwhile, and then restore it as a resume would."""
        if conflict := self.run.settings.env.behaviour().conflict:
            self.collector.close()
        yield
        if conflict and self.buffer.steps < self.run.settings.steps:
            # Unlike `heartbeat`, this lets no stop abandon a replay whose state the next checkpoint would save.
            self.run.history.restarts += self._begin_episodes(
                self.collector.reopen(lambda: monitor.advance(monitor.step))
            )

    def _restore(self, saved: dict[str, Any], monitor: Monitor) -> None:
        history = self.run.history
        try:
            self.algorithm.restore(saved["algorithm"])
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            raise BadInput(f"the network no longer fits {self.run.folder.checkpoint}. {cause}") from error
        self.gradients = saved["gradients"]
        self.buffer.load_state_dict(saved["buffer"])
        checkpoint.load_rings(self.run.folder, self.buffer.rings(), saved["history"]["restarts"])
        # Before a new episode changes the rings, and so the names of the blocks that the checkpoint needs.
        checkpoint.prune(self.run.folder, self.buffer.rings(), saved["history"]["restarts"])
        self.sampler.load_state_dict(saved["sampler"])
        for callback in self.callbacks:
            if state := saved["callbacks"].get(callback.state_key):
                callback.load_state_dict(state)
        if saved["callbacks"].keys() != {callback.state_key for callback in self.callbacks}:
            history.callbacks_diverged, history.callback_metrics = True, {}
            monitor.say("This launch has other callbacks than the last, so this resume is not exact.")
        # Lightning's own checkpoints are never written, so what a callback would put into one is lost.
        if any(type(each).on_save_checkpoint is not Callback.on_save_checkpoint for each in self.callbacks):
            history.callbacks_diverged = True
        restarted = self._begin_episodes(self.collector.load_state_dict(saved["collector"], monitor.heartbeat))
        history.restarts = saved["history"]["restarts"] + restarted
        if restarted:
            monitor.say("The environment did not repeat itself, so a new episode starts: this resume is not exact.")

    def _start_from(self, path: str, monitor: Monitor) -> None:
        try:
            source = load(path)
            fresh = transfer(source, self.algorithm.online, self.run.settings)
        except BadInput as error:
            raise BadInput(f"init={path}: {error}") from error
        self.algorithm.target.load_state_dict(self.algorithm.online.state_dict())
        if not fresh:  # the outputs belong to the grid and the scale that they were learned in
            self.algorithm.scaling.load_state_dict(source.saved["scaling"] | {"next_step": 0, "next_update": 0})
            for network in (self.algorithm.online, self.algorithm.target):
                network.set_grid(source.saved["grid"])
        self.run.history.init = {"sha256": source.saved["sha256"], "step": source.step, "fresh_layers": fresh}
        others = f" These layers do not fit, and start afresh: {', '.join(fresh)}." if fresh else ""
        monitor.say(f"Starting from the weights of {path}, at its step {source.step:,}.{others}")

    def _begin_episodes(self, frames: dict[int, np.ndarray]) -> bool:
        """Says whether there were any."""
        for env, frame in frames.items():
            self.buffer.begin(env, frame)
        return bool(frames)


def _copied(tree: Any) -> Any:
    """On the CPU, and apart from the memory of a pack, all of which would be saved with a view of it."""
    return tree_map_only(Tensor, lambda tensor: tensor.detach().to("cpu", copy=True), tree)
