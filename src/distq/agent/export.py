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
    actions: Tensor

    def __init__(self, agent: "Agent") -> None:
        super().__init__()
        self.agent, self.network = agent, agent.network
        own_actions = np.array([agent.spaces.action(index) for index in range(agent.spaces.actions)], np.int64)
        self.register_buffer("actions", torch.from_numpy(own_actions))

    def forward(self, leaves: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        action, (atoms, probs) = self.agent.decide(assemble(self.agent.spaces, leaves), self.agent.noise)
        return self.actions[action], atoms.contiguous(), probs.contiguous()


def export(agent: "Agent", path: Path) -> None:
    if find_spec("onnxscript") is None:
        raise BadInput('export needs an optional extra: run `pip install onnxscript`, or `pip install ".[onnx]"`')
    if agent.policy.fixed:
        raise BadInput(f"policy={agent.policy.name} draws its actions at random, so it cannot be exported")
    spaces = agent.spaces
    names = [".".join(["observation", *map(str, part.path)]) for part in spaces.parts]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of torchvision that it lacks
    batch = torch.export.Dim("batch")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Policy(agent).eval(),
            (blank_leaves(spaces, 2),),
            path,
            input_names=names,
            output_names=["action", "atoms", "probs"],
            dynamic_shapes=([{0: batch}] * len(names),),
            external_data=False,
            verbose=False,
        )
