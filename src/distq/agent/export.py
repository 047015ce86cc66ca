"""An agent as an ONNX model."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from distq.envs.observations import assemble, blank_leaves
from distq.errors import BadInput

if TYPE_CHECKING:
    from distq.agent.agent import Agent


class _Policy(nn.Module):
    actions: Tensor  # each discrete action in the environment's own space, or a continuous one's two bounds

    def __init__(self, agent: "Agent") -> None:
        super().__init__()
        self.agent, self.network, spaces = agent, agent.network, agent.spaces
        if spaces.is_continuous:
            actions = np.array([spaces.action_low, spaces.action_high], np.float32)
        else:
            actions = np.array([spaces.action(index) for index in range(spaces.actions)], np.int64)
        self.register_buffer("actions", torch.from_numpy(actions))

    def forward(self, leaves: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        spaces = self.agent.spaces
        action, (atoms, probs) = self.agent.decide(assemble(spaces, leaves), self.agent.noise)
        if not spaces.is_continuous:
            return self.actions[action], atoms.contiguous(), probs.contiguous()
        low, high = self.actions
        own = (low + (action + 1) / 2 * (high - low)).clamp(low, high).reshape(-1, *spaces.action_shape)
        if spaces.has_integer_actions:
            own = own.round().long()
        return own, atoms[:, 0].contiguous(), probs[:, 0].contiguous()


def export(agent: "Agent", path: Path) -> None:
    if find_spec("onnxscript") is None:
        raise BadInput('export needs an optional extra: run `pip install onnxscript`, or `pip install ".[onnx]"`')
    if agent.policy.fixed:
        raise BadInput(f"policy={agent.policy.name} draws its actions at random, so it cannot be exported")
    spaces = agent.spaces
    names = [".".join(["observation", *map(str, part.path)]) for part in spaces.parts]
    names += [str(part.path[0]) for part in spaces.extras]
    blanks = [*blank_leaves(spaces, 2), *(torch.ones(2, *part.shape) for part in spaces.extras)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of torchvision that it lacks
    batch = torch.export.Dim("batch")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Policy(agent).eval(),
            (blanks,),
            path,
            input_names=names,
            output_names=["action", "atoms", "probs"],
            dynamic_shapes=([{0: batch}] * len(names),),
            external_data=False,
            verbose=False,
        )
