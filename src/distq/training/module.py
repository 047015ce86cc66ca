"""The training loop: act, step, store, sample, update."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from functools import partial
from typing import Any, Self, cast

from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

from distq.accelerate.pack import Pack, fast_products
from distq.algorithms.base import Algorithm
from distq.envs.observations import decode
from distq.envs.spaces import Action
from distq.errors import Interrupted
from distq.exploration.base import Decision
from distq.maths.randomness import Stream, derive, seed_globals
from distq.replay.batch import Batch
from distq.replay.buffer import Transition
from distq.storage.folder import refuse_built_in
from distq.training.datamodule import ReplayDataModule
from distq.training.member import Member
from distq.training.metric_exchange import MetricExchange
from distq.training.monitor import Monitor
from distq.training.recorder import Recorder
from distq.training.run import FAILURES


class AgentModule(LightningModule):
    """Trains the members of a pack in step. A lone run is a pack of one.

    A Lightning epoch lasts from one evaluation to the next. A Lightning step costs as much as a small update, so
    one step carries all of an epoch's updates, unless it is `stepwise` for a user's callback. Then it is one update.
    """

    def __init__(self, members: list[Member], data: ReplayDataModule, monitor: Monitor, stepwise: bool) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.members, self.data, self.monitor, self.stepwise = members, data, monitor, stepwise
        self.settings, self.spaces = members[0].run.settings, members[0].spaces
        self.algorithms = nn.ModuleList(member.algorithm for member in members)
        self.recorder = Recorder(self.settings, monitor, data.step)
        self.pack = self._pack() if self.settings.is_captured and not stepwise else None
        self.products = fast_products if self.settings.hardware.capture is not False else nullcontext
        self.exchange = MetricExchange(monitor.say)
        self.as_restored = members[0].fingerprint() if stepwise and data.step else None
        self.as_trained: str | None = None
        self.callback_seed = derive(self.settings.seed, Stream.CALLBACKS)

    @property
    def algorithm(self) -> Algorithm:
        """A lone run's, with its `online` and `target` networks and its `optimizer`."""
        return cast(Algorithm, self.algorithms[0])

    @property
    def env_steps(self) -> int:
        return self.data.step

    def loop(self, updating: bool) -> None:
        """Go on to the end of the epoch or, unless `updating`, until an update is due."""
        data, profile = self.data, self.profile
        while True:
            while data.update_due:
                if not updating:
                    return
                self.update(data.sample())
            if self.recorder.is_due(data.step) and self.record():
                return
            if self.stepwise and self.trainer.should_stop:
                return
            with profile("act"):
                actions = self.act()
            with profile("step"):
                transitions = self.step(actions)
            with profile("store"):
                data.store(transitions)
            self.monitor.advance(data.step)

    def act(self) -> list[list[Action]]:
        """For each member, an action in each environment. The networks run only if some member asks for them."""
        decisions: list[Decision] = []

        def decide(index: int) -> Decision:
            if not decisions:
                decisions.extend(self._decide())
            return decisions[index]

        step = self.data.step
        return [member.collector.explore(step, partial(decide, index)) for index, member in enumerate(self.members)]

    def step(self, actions: list[list[Action]]) -> list[list[Transition]]:
        """A member whose environment raises fails alone, and leaves the pack."""
        transitions = []
        for member, own in zip(self.members, actions, strict=True):
            try:
                transitions.append(member.step(own))
            except FAILURES as error:
                self.recorder.rescue(member, error, self.data.step)
        if len(transitions) < len(self.members):
            self._drop_ended()
        return transitions

    def update(self, batches: list[Batch]) -> Tensor:
        for member in self.members:
            member.before_update()
        if self.pack is not None:
            updates = self.pack.update(batches)
        else:
            hooks = (self.manual_backward, self.optimizers()) if self.stepwise else ()
            with self.products():
                pairs = zip(self.members, batches, strict=True)
                updates = [member.algorithm.update(batch, *hooks) for member, batch in pairs]
        for member, update in zip(self.members, updates, strict=True):
            member.gradients = update.gradients
        if self.settings.replay.uses_priorities:
            self.data.prioritize([update.priority for update in updates])
        return updates[0].loss

    def record(self, early: bool = False) -> bool:
        """Log, evaluate and save, as far as each is due. Says whether the epoch is over."""
        self._count_updates()
        theirs = self.members[0].run.history.callback_metrics
        theirs |= self.exchange.logged_by_callbacks(self.trainer)
        with self.profile("record"):
            rows, evaluated = self.recorder.record(self.members, self.data.step, early)
        self.exchange.offer(self.trainer, {key: rows[0][key] for key in rows[0] if key not in theirs}, self.data.step)
        if all(member.run.result["status"] == "finished" for member in self.members):
            self.trainer.should_stop = True
            return True
        self._drop_ended()
        return evaluated

    # What follows is the loop's place in Lightning's.

    def configure_optimizers(self) -> list[Optimizer]:
        return [member.algorithm.optimizer for member in self.members]

    def on_fit_start(self) -> None:
        self._count_updates()
        history = self.members[0].run.history
        epochs: Any = self.trainer.fit_loop.epoch_progress.current
        ended = [row for row in history.rows if row["step"] < self.data.step or row["step"] == history.stopped_at]
        epochs.processed = epochs.completed = sum("eval/return" in row for row in ended)

    def on_train_epoch_start(self) -> None:
        # A resume fires the opening hooks again, which a run that was left alone would not have seen.
        if self.as_restored and self.as_restored != self.members[0].fingerprint():
            self.members[0].run.history.callbacks_diverged = True
        self.as_restored = None
        self.loop(updating=False)
        self._seed_callbacks()

    def training_step(self, batch: Batch | list[Batch]) -> Tensor:
        for callback in self.trainer.callbacks:  # type: ignore[attr-defined]
            callback.on_before_zero_grad(self.trainer, self, self.algorithm.optimizer)
        return self.update([batch] if isinstance(batch, Batch) else batch)

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        """It comes after the callbacks' own, so a weight whose gradient they have dropped does not decay."""
        self.algorithm.decay()

    def on_train_batch_end(self, *args: Any) -> None:
        """It comes after the callbacks' own, so the agent acts and is saved with whatever they changed."""
        self.loop(updating=not self.stepwise)
        self._seed_callbacks()
        self._log_rows()

    def on_train_epoch_end(self) -> None:
        self._log_rows()
        for callback in self.trainer.callbacks:  # type: ignore[attr-defined]
            callback.on_validation_end(self.trainer, self)
        if self.stepwise and self.algorithm.acting is not self.algorithm.online:
            self.as_trained = self.members[0].online_sha256()

    def on_train_end(self) -> None:
        """Unless the runs have finished, a callback has stopped the training."""
        if self.as_trained and self.as_trained != self.members[0].online_sha256():
            # A callback's closing change to the online network would never reach an average that acts.
            self.algorithm.acting.load_state_dict(self.algorithm.online.state_dict())
        if self.members[0].run.should_train:
            self.record(early=True)
        elif self.stepwise and self.members[0].run.error is None:
            self.recorder.refinish(self.members[0])

    def log(self, name: str, *args: Any, **kwargs: Any) -> None:
        refuse_built_in([name])
        super().log(name, *args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A callback that averages weights copies the module. The copy has its own networks, and shares the rest."""
        twin = copy(self)
        twin._modules = deepcopy(self._modules, memo)
        return twin

    def transfer_batch_to_device(self, batch: Any, *args: Any) -> Any:
        return batch  # the replay has put it there

    @property
    def profile(self) -> Callable[[str], AbstractContextManager[Any]]:
        return self.trainer.profiler.profile if self.settings.trainer.profiler else nullcontext  # type: ignore[attr-defined]

    def _decide(self) -> list[Decision]:
        frames = self.data.current_frames()
        for member in self.members:
            member.algorithm.acting_noise.seek(self.data.step)
        if self.pack is not None:
            return self.pack.act(frames)
        return [
            member.algorithm.act(decode(self.spaces, own)) for member, own in zip(self.members, frames, strict=True)
        ]

    def _pack(self) -> Pack:
        return Pack([member.algorithm for member in self.members], self.spaces, self.monitor.say)

    def _drop_ended(self) -> None:
        """Go on with the members that have neither failed nor been stopped."""
        staying = [member for member in self.members if member.run.should_train]
        if not staying:
            raise Interrupted
        if len(staying) < len(self.members):
            self.members, self.data.samplers = staying, [member.sampler for member in staying]
            self.algorithms = nn.ModuleList(member.algorithm for member in staying)
            self.pack = self.pack and self._pack()

    def _seed_callbacks(self) -> None:
        """What they draw from the global generators then depends only on the seed and on how far the run is."""
        if self.stepwise:
            seed_globals(self.callback_seed + self.data.step + self.data.batches_drawn, self.device)

    def _log_rows(self) -> None:
        for name, value in self.exchange.take().items():
            super().log(name, value, logger=False, batch_size=1)

    def _count_updates(self) -> None:
        """Make them Lightning's `global_step`."""
        progress = self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
        progress.total.ready = progress.total.completed = self.algorithm.updates
