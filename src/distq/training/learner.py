"""The algorithm: pick the next action, move its atoms, take the loss."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from distq.envs.spaces import Spaces
from distq.heads.support import Bounds
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive
from distq.networks.network import Network, Prediction
from distq.replay.memory import Batch
from distq.settings import Settings
from distq.training.graphs import capture
from distq.training.optimizer import PackAdam
from distq.training.tally import Tally


class Learner(LightningModule):
    """The networks and optimisers of a pack. Every tensor's first axis is the member."""

    def __init__(self, members: Sequence[Settings], spaces: Spaces, policy_data: Any, device: torch.device) -> None:
        super().__init__()
        self.automatic_optimization = False  # one Lightning step carries many updates
        self.members, shared = members, members[0]
        self.head, self.policy, self.bellman, self.agent = shared.head, shared.policy, shared.target, shared.agent
        self.rule = self.policy.rule(spaces, policy_data, device)

        seeds = [member.seed for member in members]
        self.grid = torch.stack([member.head.grid(Bounds()) for member in members]).to(device)
        bf16 = shared.hardware.precision == "bf16"
        self.online = Network(shared.network, spaces, self.head.top, seeds, self.grid, bf16)
        self.target = Network(shared.network, spaces, self.head.top, seeds, self.grid, bf16).requires_grad_(False)
        rates = [member.agent.lr for member in members]
        self.optimizer = PackAdam(self.online, rates, self.agent.adam_eps, self.agent.max_grad_norm)

        self.noise = Noise([derive(seed, Stream.LEARNING) for seed in seeds], device)
        self.acting_noise = Noise([derive(seed, Stream.ACTING) for seed in seeds], device)
        self.tally, self.updates = Tally(len(members), device), 0
        self._count_syncs(0)
        self._update = capture(lambda *batch: self.update(Batch(*batch)), self.noise)
        self._act = capture(
            lambda seen: self.policy.choose(self.scores(seen, self.online(seen, self.acting_noise)), self.acting_noise),
            self.acting_noise,
        )

    def scores(self, observation: Tensor, prediction: Prediction) -> Tensor:
        """What the policy makes of each action, (member, batch, action). For the greedy one it is Q."""
        return self.rule(observation, self.head.distribution(prediction))

    @torch.no_grad()
    def bootstrap(self, batch: Batch) -> Distribution:
        """r + γZ'(s', a'), (member, batch, atom)."""
        state, judge = batch.next_observation, self.online if self.agent.double else self.target
        verdict = following = self.target(state, self.noise)
        if self.head.draws_grid:  # judged by the draw that then values it, a gamble would win when it is lucky
            verdict = judge(state)
        elif self.agent.double:
            verdict = judge(state, self.noise)
        action = self.policy.choose(self.scores(state, verdict), self.noise)
        atoms, probs = self.head.distribution(following.of(action))
        reward = self.bellman.reward(batch, action, lambda seen: self.scores(seen, self.target(seen)))
        return Distribution(reward[..., None] + batch.discount[..., None] * atoms, probs)

    def update(self, batch: Batch) -> tuple[Prediction, Tensor]:
        """One gradient step for every member. Returns what was compared, from which priorities follow."""
        moved, grid = self.bootstrap(batch), self.grid[:, None]
        target = self.head.target(moved, grid, self.noise)
        prediction = self.online(batch.observation, self.noise).of(batch.action)
        loss = (batch.weight * self.head.loss(prediction, target)).mean(-1)
        self.optimizer.descend(loss)
        diagnostics = {name: value.mean(-1) for name, value in self.head.diagnostics(moved, grid).items()}
        self.tally.add({"train/loss": loss.detach(), **diagnostics})
        return Prediction(prediction.values.detach(), prediction.grid), target

    def training_step(self, batches: Iterator[Batch]) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        for batch in batches:
            # A sync that falls on the same step as an update comes after it.
            self.sync_target(self.agent.learning_starts + (self.updates + 1) * self.agent.train_every - 1)
            self.noise.seek(self.updates)
            compared = self._update(*batch)
            self.updates += 1
            if data.sampler.uses_priorities:
                data.sampler.prioritize(self.head.priority(*compared))
        self.sync_target(data.step)

    def sync_target(self, step: int) -> None:
        """Make any sync that is due by this environment step."""
        if step // self.agent.target_every > self.syncs:
            self._count_syncs(step // self.agent.target_every)
            self.target.flat.copy_(self.online.flat)

    @torch.no_grad()
    def act(self, observation: Tensor, step: int) -> Tensor:
        self.acting_noise.seek(step)
        return self._act(observation)

    def adapt(self, member: int, seen: Bounds) -> None:
        """Let a member's grid follow its returns. The logits stay, so its Z is stretched with the grid."""
        self.grid[member] = self.members[member].head.grid(self.bellman.reach(seen))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimizer

    def member_state(self, member: int) -> dict[str, Any]:
        return {
            "online": self.online.weights(member),
            "target": self.target.weights(member),
            "grid": self.grid[member].to("cpu", copy=True),
            "optimizer": self.optimizer.member_state(member),
            "tally": self.tally.member_state(member),
            "updates": self.updates,
            "syncs": self.syncs,
        }

    def load_member_state(self, member: int, state: dict[str, Any]) -> None:
        self.online.load_weights(member, state["online"])
        self.target.load_weights(member, state["target"])
        self.grid[member] = state["grid"]
        self.optimizer.load_member_state(member, state["optimizer"])
        self.tally.load_member_state(member, state["tally"])
        self.updates = state["updates"]
        self._count_syncs(state["syncs"])

    def _count_syncs(self, syncs: int) -> None:
        self.syncs = syncs
        self.optimizer.scale_rates(self.agent.lr_scale.at(syncs * self.agent.target_every))
