"""Loading an agent, and asking it for actions and distributions."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from math import isfinite, nan
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from distq.agent.export import export
from distq.algorithms.acting import ActionSelector
from distq.envs.masks import find_mask, legal_actions
from distq.envs.observations import Observation, assemble, decode, extended, leaves_of, with_threshold
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive
from distq.settings import Settings
from distq.storage import checkpoint
from distq.storage.folder import weights_file
from distq.storage.provenance import refuse_modules_in


def load(run: str | Path, which: Literal["last", "best"] = "last") -> "Agent":
    """Return the agent in a run's folder, with its last or its best weights, or the one in a checkpoint's file."""
    path = Path(run).expanduser().absolute()
    saved = checkpoint.load(weights_file(path, which))
    if "weights" not in saved:
        raise ConfigError(f"{run} holds no agent. Give the run's folder")
    folder = path
    if path.is_file():
        folder = next((parent for parent in path.parents if (parent / "result.json").exists()), path.parent)
    refuse_modules_in(folder, saved)
    return Agent(saved, folder=folder)


def weights_sha256(weights: dict[str, Any]) -> str:
    tensors = [weights[name] for name in sorted(weights) if isinstance(weights[name], Tensor)]
    return sha256(b"".join(tensor.flatten().view(torch.uint8).numpy().tobytes() for tensor in tensors)).hexdigest()


class Agent:
    """A trained agent in evaluation mode: no dropout, the mean weights of noisy layers, and IQN's midpoint levels."""

    def __init__(self, saved: dict[str, Any], device: torch.device | str = "cpu", folder: Path | None = None) -> None:
        """Build the agent from `saved`, the content of `last.pt` or `best.pt`."""
        self.saved, self.step, self.device, self.folder = saved, saved["step"], torch.device(device), folder
        self.settings, self.spaces = Settings.parse(saved["config"]), Spaces.model_validate(saved["spaces"])
        self.head, self.policy = self.settings.head, self.settings.policy
        parts = self.settings.parts(self.spaces, saved["policy"], device)
        # `distq-evaluate` may give the weights another policy than they were trained with.
        parts = replace(parts, takes_threshold="threshold_range" in saved["weights"])
        self.network = parts.initial_network().to(device).eval().requires_grad_(False)
        try:
            self.network.load_state_dict(saved["weights"])
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            raise ConfigError(f"the network no longer fits the saved weights. {cause}") from error
        self.network.set_grid(saved["grid"])
        self.selector = ActionSelector(parts)
        self.noise = Noise(derive(self.settings.seed, Stream.EVALUATION), device)

    @property
    def learns_distribution(self) -> bool:
        return self.head.learns_distribution

    def act(self, observation: Any, mask: Any = None, steps_left: int | None = None) -> Any:
        """Return an action in the environment's own space. On Atari, `observation` is the last 4 frames.

        An agent that learned with masks needs the `mask`, unless the observation holds it. One that learned with a
        finite horizon needs the `steps_left`, which at an episode's start is the time limit.
        """
        if self.policy.has_threshold:
            raise ConfigError(
                f"policy={self.policy.name} keeps track of the return that it still needs. For each episode, call "
                "episode = agent.episode(), and then episode.act(observation, reward) at each step"
            )
        actions, _ = self.decide(self.encode(observation, mask, steps_left), self.noise)
        return self.spaces.action(actions[0].tolist())

    def encode(self, observation: Any, mask: Any, steps_left: int | None) -> Observation:
        """Return one observation as the network takes it, with its legal actions."""
        batch = self._batch([observation], None if steps_left is None else [steps_left])
        if mask is None and self.spaces.masked and (mask := find_mask(observation)) is None:
            raise ConfigError('this agent learned with action masks. Call act(observation, mask=info["action_mask"])')
        if mask is not None:
            if self.spaces.is_continuous:
                raise ConfigError("a mask is for discrete actions")
            legal = torch.from_numpy(legal_actions(mask, self.spaces.action_counts)).to(self.device)
            batch = extended(batch)._replace(mask=legal[None])
        return batch

    def episode(self) -> "Episode":
        """Start to play an episode. The result keeps what the agent must know of it, such as the steps left."""
        return Episode(self)

    def distribution(
        self, observation: Any, action: Any = None, steps_left: int | None = None, threshold: float | None = None
    ) -> Distribution:
        """Return (atoms, probs), each (action, atom), or (atom,) for one `action` of the environment's own space.

        A continuous action that is left out is the agent's own. An agent that learns no Z gives one atom, at its Q.
        Under `policy=cvar` Z depends on the `threshold`, which by default is that of an episode that starts here.
        """
        arguments = (None if value is None else [value] for value in (action, steps_left, threshold))
        atoms, probs = self.distributions([observation], *arguments)
        return Distribution(atoms[0], probs[0])

    @torch.no_grad()
    def distributions(
        self, observations: Any, actions: Any = None, steps_left: Any = None, thresholds: Any = None
    ) -> Distribution:
        """Return `distribution` for a batch: a list or array of observations, or a dict of arrays."""
        if isinstance(observations, Mapping):
            columns = zip(*leaves_of(self.spaces, observations), strict=True)
            observations = [assemble(self.spaces, list(leaves)) for leaves in columns]
        if not len(observations):
            raise ConfigError("the batch has no observations")
        batch = self._batch(observations, steps_left)
        if thresholds is not None and not self.network.takes_threshold:
            raise ConfigError("a threshold is for an agent that was trained with policy=cvar or policy=goal")
        threshold = None
        if self.network.takes_threshold and self.policy.has_threshold:
            if thresholds is None:
                threshold = self.first_threshold(batch)
            else:
                threshold = torch.from_numpy(np.full(len(observations), thresholds, np.float32)).to(self.device)
        if actions is not None:
            if len(actions) != len(observations):
                raise ConfigError(f"there are {len(observations)} observations and {len(actions)} actions")
            actions = torch.tensor([self.spaces.from_action(action) for action in actions], device=self.device)
        atoms, probs = self.predict(batch, threshold, actions)
        return Distribution(atoms.clone(), probs.clone())

    def export(self, path: str | Path) -> None:
        """Write an ONNX model from a float32 batch of observations to `action`, `atoms` and `probs`."""
        export(self.network, self.selector, Path(path))

    @torch.no_grad()
    def decide(
        self, observation: Observation, noise: Noise, threshold: Tensor | None = None
    ) -> tuple[Tensor, Distribution]:
        """Return actions and the reported Z (batch, action, atom). For continuous actions, Z covers only those."""
        decision = self.selector.decide(self.network, observation, noise, threshold)
        return decision.action, self.head.reported(Distribution(decision.atoms, decision.probs))

    @torch.no_grad()
    def predict(self, observation: Observation, threshold: Tensor | None, actions: Tensor | None) -> Distribution:
        """Return the reported Z (batch, atom) of `actions`.

        Without `actions`, it is that of the policy's continuous action, or (batch, action, atom) for discrete ones.
        """
        if threshold is not None:
            observation = with_threshold(observation, self.network.within_range(threshold))
        if self.spaces.is_continuous:
            actions = self.policy.continuous_action(self.spaces, observation) if actions is None else actions
            prediction = self.network(observation, actions)[1].squeeze_action()
        else:
            prediction = self.network(observation) if actions is None else self.network(observation).select(actions)
        return self.head.reported(self.head.z(prediction))

    def first_threshold(self, observation: Observation) -> Tensor | None:
        """Return the thresholds (batch,) of episodes that start here, or None if the policy has none."""
        if not self.policy.has_threshold:
            return None
        unknown = np.full(len(leaves_of(self.spaces, observation)[0]), nan)
        return self.threshold(observation, unknown, unknown)

    @torch.no_grad()
    def threshold(self, observation: Observation, previous: Any, reward: Any) -> Tensor:
        """Return the returns that are still needed, (batch,). A `previous` one of NaN starts an episode."""
        previous, reward = (torch.as_tensor(values, device=self.device).float() for values in (previous, reward))
        return self.selector.threshold(self.network, observation, previous, reward)

    def decode(self, frames: np.ndarray) -> Observation:
        """Return the observations that these encoded frames (batch, stack, byte) hold."""
        return decode(self.spaces, torch.from_numpy(frames).to(self.device))

    def _batch(self, observations: Any, steps_left: Any) -> Observation:
        stack, horizon = self.spaces.frame_stack, self.spaces.horizon
        if horizon is None and steps_left is not None:
            raise ConfigError("steps_left is for an agent that learned with env.finite_horizon=true")
        left = np.zeros(len(observations)) if steps_left is None else np.ravel(steps_left)
        if horizon is not None and not (len(left) == len(observations) and ((left >= 1) & (left <= horizon)).all()):
            raise ConfigError(
                f"this agent has a finite horizon. Give each observation's steps_left, from {horizon} to 1"
            )
        if stack > 1 and any(len(frames) != stack for frames in observations):
            raise ConfigError(f"an observation must be the last {stack} frames, oldest first")
        stacks = observations if stack > 1 else [[observation] for observation in observations]
        encoded = [
            [self.spaces.encode(frame, steps_left=steps) for frame in frames]
            for frames, steps in zip(stacks, left, strict=True)
        ]
        return self.decode(np.array(encoded))


class Episode:
    """An agent in one episode."""

    def __init__(self, agent: Agent) -> None:
        self.agent, self.steps_left = agent, agent.spaces.horizon
        self.threshold = nan  # the return that is still needed, once a policy that has one has acted

    def act(self, observation: Any, reward: float = 0.0, mask: Any = None) -> Any:
        """Return the next action. `reward` is what the last one paid."""
        if self.steps_left == 0:
            raise ConfigError(
                f"the episode's {self.agent.spaces.horizon} steps are over. Start another: agent.episode()"
            )
        agent, threshold = self.agent, None
        batch = agent.encode(observation, mask, self.steps_left)
        if agent.policy.has_threshold:
            if not isfinite(reward):
                raise ConfigError(f"the reward must be finite, and not {reward}")
            threshold = agent.threshold(batch, [self.threshold], [float(reward)])
            self.threshold = float(threshold)
        if self.steps_left is not None:
            self.steps_left -= 1
        actions, _ = agent.decide(batch, agent.noise, threshold)
        return agent.spaces.action(actions[0].tolist())
