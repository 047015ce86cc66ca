"""Starting a network from a saved agent's weights."""

import re
from itertools import groupby
from typing import Any

from distq.agent.agent import Agent
from distq.errors import BadInput
from distq.heads.support import Bounds
from distq.networks.actor_critic import OUTPUT_LAYER
from distq.networks.network import Network
from distq.settings import Settings


def transfer(source: Agent, network: Network, settings: Settings) -> list[str]:
    """Copy each layer that has the same name and shapes in both. Returns the names of the others."""
    ours, theirs = network.state_dict(), source.saved["weights"]
    del ours["scale"]
    # Logits are no quantiles, although there may be as many of them.
    related = isinstance(settings.head, type(source.head)) or isinstance(source.head, type(settings.head))
    returns = settings.target.reach(Bounds(*source.saved["scaling"]["extremes"]))
    related = related and settings.head.can_continue(source.saved["grid"], returns)

    def fits(name: str) -> bool:
        is_last = re.match(OUTPUT_LAYER, name) and ".hidden." not in name
        return name in theirs and _shape(theirs[name]) == _shape(ours[name]) and (related or not is_last)

    layers = {layer: list(names) for layer, names in groupby(ours, lambda name: name.rpartition(".")[0])}
    if source.settings.network.standardizes != settings.network.standardizes:
        flag = str(source.settings.network.standardizes).lower()
        raise BadInput(f"its weights expect observations as network.normalize={flag} scales them. Give that key")
    fresh = [layer for layer, names in layers.items() if not all(map(fits, names))]
    if all(layer in fresh or layer.endswith(".standardize") for layer in layers):
        raise BadInput("none of its layers fits this run's network. Give the same network keys as it has")
    network.load_state_dict(
        {name: (ours if name.rpartition(".")[0] in fresh else theirs)[name] for name in ours}, strict=False
    )
    if not fresh:
        network.scale.copy_(theirs["scale"])
        if not settings.agent.scale_returns:
            network.set_scale(1.0, keeps_z=settings.head.outputs_atoms)
    # A module that has parameters beside its layers goes by the names of those.
    return [
        name
        for layer in fresh
        for name in (layers[layer] if any(f"{layer}." in other for other in layers) else [layer])
    ]


def _shape(value: Any) -> Any:
    return getattr(value, "shape", None)
