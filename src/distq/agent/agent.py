"""Loading an agent, and asking it for actions and distributions."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from distq.agent.export import export
from distq.envs.observations import Observation, assemble, decode, leaves_of
from distq.envs.spaces import Spaces
from distq.errors import BadInput
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise, Stream, derive
from distq.settings import Settings
from distq.storage import checkpoint
from distq.storage.folder import RunFolder


def load(run: str | Path, which: Literal["last", "best"] = "last") -> "Agent":
    """The agent in a run's folder: its last weights, or those with the best evaluation."""
    folder = Path(run).expanduser()
    if folder.is_file():
        raise BadInput(f"{run} is a file. Give the run's folder, which holds checkpoints/")
    return Agent(checkpoint.load(RunFolder(folder).weights(which)), folder=folder.absolute())


def weights_sha256(weights: dict[str, Any]) -> str:
    tensors = [weights[name] for name in sorted(weights) if isinstance(weights[name], Tensor)]
    return sha256(b"".join(tensor.flatten().view(torch.uint8).numpy().tobytes() for tensor in tensors)).hexdigest()


class Agent:
    """Its network is in evaluation mode: no dropout, the mean weights of noisy layers, and IQN's midpoint levels."""

    def __init__(self, saved: dict[str, Any], device: torch.device | str = "cpu", folder: Path | None = None) -> None:
        """`saved` is the content of `last.pt` or `best.pt`."""
        self.saved, self.step, self.device, self.folder = saved, saved["step"], torch.device(device), folder
        self.settings, self.spaces = Settings.parse(saved["config"]), Spaces.model_validate(saved["spaces"])
        self.head, self.policy = self.settings.head, self.settings.policy
        self.network = self.settings.build_network(self.spaces).to(device).eval().requires_grad_(False)
        self.network.bf16 = False
        try:
            self.network.load_state_dict(saved["weights"])
        except RuntimeError as error:
            raise BadInput(f"the network no longer fits the saved weights. {' '.join(str(error).split())}") from error
        self.network.grid.copy_(saved["grid"])
        self.rule = self.policy.rule(self.spaces, saved["policy"], self.device)
        self.noise = Noise(derive(self.settings.seed, Stream.EVALUATION), device)

    @property
    def learns_distribution(self) -> bool:
        return self.head.learns_distribution

    def act(self, observation: Any) -> Any:
        """An action of the environment's own space. On Atari, `observation` is the last 4 frames."""
        action, _ = self.decide(self._batch([observation]), self.noise)
        return self.spaces.action(int(action))

    def distribution(self, observation: Any) -> Distribution:
        """(atoms, probs), each (action, atom). An agent that learns none gives one atom, at its Q."""
        atoms, probs = self.distributions([observation])
        return Distribution(atoms[0], probs[0])

    @torch.no_grad()
    def distributions(self, observations: Any) -> Distribution:
        """(atoms, probs), each (batch, action, atom), for a list or array of observations, or a dict of arrays."""
        if isinstance(observations, Mapping):
            columns = zip(*leaves_of(self.spaces, observations), strict=True)
            observations = [assemble(self.spaces, list(leaves)) for leaves in columns]
        if not len(observations):
            raise BadInput("the batch has no observations")
        atoms, probs = self.head.reported(self.head.distribution(self.network(self._batch(observations))))
        return Distribution(atoms.clone(), probs.clone())

    def export(self, path: str | Path) -> None:
        """Write an ONNX model from a float32 batch of observations to `action`, `atoms` and `probs`."""
        export(self, Path(path))

    @torch.no_grad()
    def decide(self, observation: Observation, noise: Noise) -> tuple[Tensor, Distribution]:
        """Actions (batch,) for a batch of observations, and the Z (batch, action, atom) that may be shown for them."""
        z = self.head.distribution(self.network(observation))
        return self.policy.choose(self.rule(observation, z), noise), self.head.reported(z)

    def decode(self, frames: np.ndarray) -> Observation:
        """From encoded frames (batch, stack, byte)."""
        return decode(self.spaces, torch.from_numpy(frames).to(self.device))

    def _batch(self, observations: Any) -> Observation:
        stack = self.spaces.frame_stack
        if stack > 1 and any(len(frames) != stack for frames in observations):
            raise BadInput(f"an observation must be the last {stack} frames, oldest first")
        stacks = observations if stack > 1 else [[observation] for observation in observations]
        return self.decode(np.array([[self.spaces.encode(frame) for frame in frames] for frames in stacks]))
