"""An agent as an ONNX model."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from distq.algorithms.acting import ActionSelector
from distq.envs.observations import Observation, assemble, blank_leaves
from distq.errors import ConfigError
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise
from distq.networks.network import Network


class _Policy(nn.Module):
    actions: Tensor  # each discrete action in the environment's own space, or a continuous one's two bounds

    def __init__(self, network: Network, selector: ActionSelector) -> None:
        super().__init__()
        self.network, self.selector = network, selector
        spaces = selector.spaces
        if spaces.is_continuous:
            actions = np.array([spaces.action_low, spaces.action_high], np.float32)
        else:
            actions = np.array([spaces.action(index) for index in range(spaces.actions)], np.int64)
        self.register_buffer("actions", torch.from_numpy(actions))

    def forward(self, leaves: list[Tensor]) -> tuple[Tensor, ...]:
        """Act on `leaves`: the observation's parts and extras, then any previous threshold and reward."""
        observation = assemble(self.selector.spaces, leaves)
        if not self.selector.policy.has_threshold:
            return self._decide(observation, None)
        threshold = self.selector.threshold(self.network, observation, *leaves[-2:])
        return *self._decide(observation, threshold), threshold

    def _decide(self, observation: Observation, threshold: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        spaces = self.selector.spaces
        action, _, atoms, probs, _ = self.selector.decide(self.network, observation, Noise(0), threshold)
        atoms, probs = self.selector.head.reported(Distribution(atoms, probs))
        if not spaces.is_continuous:
            return self.actions[action], atoms.contiguous(), probs.contiguous()
        low, high = self.actions
        env_action = (low + (action + 1) / 2 * (high - low)).clamp(low, high).reshape(-1, *spaces.action_shape)
        if spaces.has_integer_actions:
            env_action = env_action.round().long()
        return env_action, atoms[:, 0].contiguous(), probs[:, 0].contiguous()


def export(network: Network, selector: ActionSelector, path: Path) -> None:
    """Write the network and its way of choosing actions as one ONNX model, for any batch size."""
    if find_spec("onnxscript") is None:
        raise ConfigError('export needs an optional extra: run `pip install onnxscript`, or `pip install ".[onnx]"`')
    if selector.policy.fixed:
        raise ConfigError(
            f"policy={selector.policy.name} is a fixed policy that no network holds, so it cannot be exported"
        )
    spaces = selector.spaces
    input_names = [".".join(["observation", *map(str, part.path)]) for part in spaces.parts]
    input_names += [str(part.path[0]) for part in spaces.extras]
    inputs = [*blank_leaves(spaces, 2), *(torch.ones(2, *part.shape) for part in spaces.extras)]
    output_names = ["action", "atoms", "probs"]
    if selector.policy.has_threshold:
        input_names, output_names = [*input_names, "threshold", "reward"], [*output_names, "next_threshold"]
        inputs += [torch.zeros(2), torch.zeros(2)]
    for index in _needing_float64(network):
        inputs[index] = inputs[index].double()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of torchvision that it lacks
    batch = torch.export.Dim("batch")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Policy(network, selector).eval(),
            (inputs,),
            path,
            input_names=input_names,
            output_names=output_names,
            dynamic_shapes=([{0: batch}] * len(input_names),),
            external_data=False,
            verbose=False,
        )


def _needing_float64(network: Network) -> list[int]:
    """Return the parts whose values float32 would round by over a thousandth of their spread, as it does timestamps."""
    scalings = [getattr(encoder, "standardize", None) for encoder in getattr(network.encoder, "encoders", ())]
    return [
        index
        for index, scaling in enumerate(scalings)
        if scaling and scaling.centre.dtype == torch.float64 and (scaling.centre.abs() > 1e4 * scaling.spread).any()
    ]
