"""Collection and replay."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from distq.envs.spaces import Spaces
from distq.replay.memory import Batch, Memory, footprint
from distq.training.actor import Actor
from distq.training.graphs import WARM_UP
from distq.training.learner import Learner
from distq.training.monitor import Monitor
from distq.training.run import FAILURES, Run

LONGEST_STRETCH = 1000  # steps between two visits of the callbacks


class Experience(LightningDataModule):
    """A Lightning batch is a stretch of play, which yields a replay batch whenever an update is due.

    Where stretches end has no effect on what is learned.
    """

    def __init__(self, runs: Sequence[Run], spaces: Spaces, learner: Learner, monitor: Monitor) -> None:
        super().__init__()
        self.runs, self.spaces, self.learner, self.monitor = runs, spaces, learner, monitor
        self.settings = shared = runs[0].settings
        self.envs, device = shared.env.num_envs, learner.grid.device
        # Frames go on the GPU if they leave half of its free memory to the networks and to other jobs.
        fits = (
            device.type == "cuda"
            and 2 * len(runs) * footprint(spaces, shared.replay.capacity) < torch.cuda.mem_get_info(device)[0]
        )
        self.memory = Memory(
            spaces,
            len(runs),
            self.envs,
            shared.replay.capacity,
            shared.agent.n_step,
            shared.agent.gamma,
            device,
            on_device=fits,
        )
        self.sampler = shared.replay.sampler(self.memory, [run.settings.seed for run in runs])
        self.actors: dict[int, Actor] = {}
        self.warm_from = 0  # the step by which the update has been compiled and captured

    @property
    def step(self) -> int:
        """The one clock: environment steps, summed over a member's environments."""
        return self.memory.steps

    def live(self) -> list[tuple[int, Run]]:
        return [(member, run) for member, run in enumerate(self.runs) if run.error is None]

    def reached(self, period: int) -> bool:
        """Whether the last step of the environments reached a multiple of `period`. Never, for 0."""
        return period > 0 and self.step > 0 and self.step // period > (self.step - self.envs) // period

    def train_dataloader(self) -> Iterator[Iterator[Batch]]:
        agent = self.settings.agent
        self.warm_from = max(self.step, agent.learning_starts) + (WARM_UP + 1) * agent.train_every
        yield iter(())  # first, the callbacks do whatever an interruption left undone
        while True:
            yield self._stretch()

    def join(self, member: int, state: dict[str, Any] | None) -> bool:
        """Start a member's environments, afresh or from a saved state. Says whether they repeated it."""
        actor = self.actors[member] = Actor(self.runs[member].settings, self.spaces)
        if state is None:
            starts = {env: game.reset(reseed=True) for env, game in enumerate(actor.games)}
        else:
            self.sampler.load_state_dict(member, state["sampler"])
            starts = actor.load_state_dict(state["actor"], self.monitor.pulse)
        for env, frame in starts.items():
            self.memory.begin(member, env, frame)
        return state is None or not starts

    def member_state(self, member: int) -> dict[str, Any]:
        return {
            "memory": self.memory.state_dict(member),
            "sampler": self.sampler.state_dict(member),
            "actor": self.actors[member].state_dict(),
        }

    def close(self) -> None:
        for actor in self.actors.values():
            actor.close()

    def _stretch(self) -> Iterator[Batch]:
        settings, agent = self.settings, self.settings.agent
        periods = (settings.log.every, settings.eval.every, settings.checkpoint.every, LONGEST_STRETCH)
        ends = [settings.steps, self.warm_from, *((self.step // p + 1) * p for p in periods if p)]
        end = min((end for end in ends if end > self.step), default=0)
        while self.step < end and not self.monitor.stopping and (live := self.live()):
            # Act, start the updates, then step: a GPU learns while the environments move.
            actions = self._choose(live)
            due = (self.step + self.envs - agent.learning_starts) // agent.train_every
            while self.learner.updates < due and self.memory.complete > 0:
                yield self.sampler.sample(agent.batch_size)
            self._advance(live, actions)
            self.monitor.advance(self.step)

    def _choose(self, live: list[tuple[int, Run]]) -> np.ndarray:
        """ε-greedy actions (member, env)."""
        draws = np.zeros((len(self.runs), 2, self.envs))
        afresh = self.step // self.envs % self.settings.agent.explore_for == 0
        for member, _ in live:
            actor = self.actors[member]
            draws[member] = actor.exploration.random(out=actor.draws) if afresh else actor.draws
        explore, random = draws[:, 0] < self.settings.epsilon(self.step), draws[:, 1] * self.spaces.actions
        if explore.all():
            return random.astype(np.int64)
        chosen = self.learner.act(self.memory.observation(), self.step).cpu().numpy()
        return np.where(explore, random.astype(np.int64), chosen)

    def _advance(self, live: list[tuple[int, Run]], actions: np.ndarray) -> None:
        """Step every environment and store what happened. A member that fails leaves zeros from now on."""
        reward, alive, ended = np.zeros(actions.shape), np.zeros(actions.shape, bool), np.zeros(actions.shape, bool)
        frames, last_frames = np.zeros((*actions.shape, self.spaces.frame_bytes), np.uint8), {}
        for member, run in live:
            actor, own = self.actors[member], actions[member].tolist()
            seen = actor.seen
            try:
                for game, action in zip(actor.games, own, strict=True):
                    game.announce(action)
                for env, action in enumerate(own):
                    step, place = actor.step(env, action), (member, env)
                    reward[place], alive[place], ended[place] = step.reward, step.alive, step.ended
                    frames[place] = actor.games[env].reset() if step.ended else step.frame
                    if step.ended and step.alive:
                        last_frames[place] = step.frame
            except FAILURES as error:
                run.fail(error, self.step)
            if actor.seen != seen:
                self.learner.adapt(member, actor.seen)
        self.memory.add(actions, reward, alive, ended, frames, last_frames)
