"""Training runs in lockstep without Lightning's Trainer, whose work for each step equals a small network's update."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from distq.exploration.base import Decision
from distq.training.accelerate.algorithms import CapturedAlgorithms, fast_matmuls
from distq.training.recorder import Recorder


class PackTrainer:
    """The loop of `ReplayDataModule`, for any number of members. One that fails or stops is dropped; the rest go on."""

    def __init__(self, members: list[Recorder]) -> None:
        self._go_on_with(members)

    def fit(self) -> None:
        while self.members:
            clock = self.members[0]
            self._act(send=not clock.is_due())
            while clock.run.data.update_due:
                self._update()
            if clock.is_due():
                self._record()
            for member in self.members:
                member.collect()
            self._drop_ended()

    def _act(self, send: bool) -> None:
        decisions: list[Decision] = []

        def decide(index: int) -> Decision:
            if not decisions:  # the networks run only if some member asks for them
                decisions.extend(self._decide())
            return decisions[index]

        for index, member in enumerate(self.members):
            member.run.data.act(partial(decide, index), send)

    def _decide(self) -> list[Decision]:
        if self.captured:
            return self.captured.act([run.acting_inputs() for run in self.runs])
        return [run.decide() for run in self.runs]

    def _update(self) -> None:
        samples = [run.data.sample() for run in self.runs]
        for run in self.runs:
            run.begin_update()
        if self.captured:
            updates = self.captured.update(samples)
        else:
            with fast_matmuls():
                pairs = zip(self.runs, samples, strict=True)
                updates = [run.algorithm.update(sample.batch(run.spaces)) for run, sample in pairs]
        for run, update in zip(self.runs, updates, strict=True):
            run.end_update(update)

    def _record(self) -> None:
        with ExitStack() as stack:
            for member in self.members:
                stack.enter_context(member.paused())
            for member in self.members:
                member.add_row()
                member.save()
        self._drop_ended(lambda member: member.is_at_end)

    def _drop_ended(self, is_done: Callable[[Recorder], bool] = lambda member: False) -> None:
        staying = [member for member in self.members if member.run.record.should_train and not is_done(member)]
        if len(staying) < len(self.members):
            self._go_on_with(staying)

    def _go_on_with(self, members: list[Recorder]) -> None:
        self.members, self.runs = members, [member.run for member in members]
        self.captured = None
        if members and self.runs[0].settings.is_captured:
            self.captured = CapturedAlgorithms([run.algorithm for run in self.runs], self.runs[0].progress.info)
