"""Loading an agent, and asking it for actions and distributions."""

from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from distq.envs.spaces import Spaces
from distq.errors import BadInput
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive
from distq.networks.network import Network, Prediction
from distq.settings import Settings
from distq.storage import checkpoint
from distq.storage.folder import RunFolder


def load(run: str | Path, which: Literal["last", "best"] = "last") -> "Agent":
    """The agent in a run's folder: its last weights, or those with the best evaluation."""
    if Path(run).is_file():
        raise BadInput(f"{run} is a file. Give the run's folder, which holds checkpoints/")
    return Agent(checkpoint.load(RunFolder(Path(run)).weights(which)))


def weights_sha256(weights: dict[str, Tensor]) -> str:
    return sha256(b"".join(weights[name].numpy().tobytes() for name in sorted(weights))).hexdigest()


class Agent:
    """Noisy layers use their mean weights here, and IQN the midpoint levels."""

    def __init__(self, saved: dict[str, Any], device: torch.device | str = "cpu") -> None:
        """`saved` is the content of `last.pt` or `best.pt`."""
        self.saved, self.step, self.device = saved, saved["step"], torch.device(device)
        self.settings, self.spaces = Settings.parse(saved["config"]), Spaces.model_validate(saved["spaces"])
        self.head, self.policy = self.settings.head, self.settings.policy
        grid, seed = saved["grid"][None].to(device), self.settings.seed
        self.network = Network(self.settings.network, self.spaces, self.head.top, [seed], grid)
        self.network.requires_grad_(False).load_weights(0, saved["weights"])
        self.rule = self.policy.rule(self.spaces, saved["policy"], self.device)
        self.noise = Noise([derive(seed, Stream.EVALUATION)], device)

    @property
    def learns_distribution(self) -> bool:
        return self.head.learns_distribution

    def act(self, observation: Any) -> Any:
        """An action of the environment's own space. On Atari, `observation` is the last 4 frames."""
        action, _ = self.decide(self._encode(observation), self.noise)
        return self.spaces.action(int(action))

    def distribution(self, observation: Any) -> Distribution:
        """(atoms, probs), each (action, atom). An agent that learns none gives one atom, at its Q."""
        atoms, probs = self.belief(self.network(self._encode(observation)))
        return Distribution(atoms[0, 0].clone(), probs[0, 0].clone())

    def decide(self, observation: Tensor, noise: Noise) -> tuple[Tensor, Prediction]:
        """Actions (1, batch) for encoded observations (1, batch, stack, byte), and the prediction behind them."""
        prediction = self.network(observation)
        return self.policy.choose(self.rule(observation, self.head.distribution(prediction)), noise), prediction

    def belief(self, prediction: Prediction) -> Distribution:
        return self.head.belief(self.head.distribution(prediction))

    def _encode(self, observation: Any) -> Tensor:
        stack = self.spaces.frame_stack
        frames = observation if stack > 1 else [observation]
        if len(frames) != stack:
            raise BadInput(f"the observation must be the last {stack} frames, oldest first")
        return torch.from_numpy(np.stack([self.spaces.encode(frame) for frame in frames]))[None, None].to(self.device)
