"""Starting an algorithm from a saved agent's weights."""

import re
from itertools import groupby
from typing import Any

from distq.agent.agent import Agent
from distq.algorithms.base import Algorithm
from distq.errors import ConfigError
from distq.heads.support import Bounds
from distq.networks.actor_critic import OUTPUT_LAYER


def transfer(source: Agent, algorithm: Algorithm) -> list[str]:
    """Copy each layer that has the same name and shapes in both. Return the names of the others."""
    network, head, saved = algorithm.online, algorithm.head, source.saved
    if source.settings.network.standardizes != network.architecture.standardizes:
        flag = str(source.settings.network.standardizes).lower()
        raise ConfigError(f"its weights expect observations as network.normalize={flag} scales them. Give that key")
    # An output layer's shape can match by chance. Logits are not quantiles, and they are tied to their grid.
    is_related = isinstance(head, type(source.head)) or isinstance(source.head, type(head))
    returns = algorithm.parts.bellman.reach(Bounds(*saved["scaling"]["extremes"]))
    outputs_fit = is_related and head.can_continue(saved["grid"], returns)
    initial, weights = network.state_dict(), saved["weights"]
    del initial["scale"]

    def fits(name: str) -> bool:
        is_last = re.match(OUTPUT_LAYER, name) and ".hidden." not in name
        return name in weights and _shape(weights[name]) == _shape(initial[name]) and (outputs_fit or not is_last)

    layers = {layer: list(names) for layer, names in groupby(initial, lambda name: name.rpartition(".")[0])}
    fresh = [layer for layer, names in layers.items() if not all(map(fits, names))]
    if all(layer in fresh or layer.endswith(".standardize") for layer in layers):
        raise ConfigError("none of its layers fits this run's network. Give the same network keys as it has")
    copied = {name: weights[name] for layer in layers.keys() - fresh for name in layers[layer]}
    network.load_state_dict(copied, strict=False)
    if all(layer.startswith(("behaviour", "twins")) for layer in fresh):  # neither of them is reported as Z
        _take_units(source, algorithm)
    algorithm.target.load_state_dict(network.state_dict())
    # A module that has both parameters and sublayers is reported by its parameters' names.
    parents = [layer for layer in fresh if any(f"{layer}." in other for other in layers)]
    return [name for layer in fresh for name in (layers[layer] if layer in parents else [layer])]


def _take_units(source: Agent, algorithm: Algorithm) -> None:
    """Copy the source's grid and return scale, since its outputs were learned in those units."""
    algorithm.scaling.take_over(source.saved["scaling"])
    algorithm.online.scale.copy_(source.network.scale)
    if not algorithm.config.scale_returns:
        algorithm.online.set_scale(1.0, keeps_z=algorithm.head.outputs_atoms)


def _shape(value: Any) -> Any:
    return getattr(value, "shape", None)
