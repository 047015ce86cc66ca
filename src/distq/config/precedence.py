"""Where the order of Hydra's defaults list alone would drop what the user wrote."""

from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from distq.config.layers import Layer, file_sources
from distq.config.origin import BASE, USER
from distq.errors import BadInput
from distq.storage.identity import flatten


def prefer_users_options(config: DictConfig, layers: list[Layer]) -> None:
    """The capacity in the user's replay file, say, beats a shipped environment's."""
    sources = file_sources(layers)
    for layer in [layer for layer in layers if layer.own and layer.group != "env"]:
        lost = [key for key in layer.values if key.startswith(f"{layer.group}.") and sources[key] == "env"]
        layers.append(layer._replace(values={key: layer.values[key] for key in lost}))
        for key in lost:
            OmegaConf.update(config, key, layer.values[key])


def lay_over(config: DictConfig, layers: list[Layer], overlay: dict[str, Any], typed: set[str]) -> None:
    """A section that names its class replaces the default option whole. Any other only adds its keys."""
    sections = {}
    for key, section in overlay.items():
        if isinstance(section, dict) and "_target_" in section:
            if clash := typed & {key, "experiment"}:
                raise BadInput(f"{min(clash)}: the config file has its own {key}. Set its keys, or start without it.")
            config[key] = {}
        # The keys of these three groups hold for every option. Those of `support`, say, are the option.
        if key not in typed or key in ("env", "head", "replay") or not isinstance(section, dict):
            sections[key] = section
    config.merge_with(sections)
    layers.append(Layer(BASE, "", True, flatten(sections), []))


def prefer_users_tuned_values(config: DictConfig, layers: list[Layer]) -> None:
    """The user's value for all heads beats a preset's value for one."""
    sources = file_sources(layers)
    for key, source in sources.items():
        table, *path = key.split(".")
        if table == "tuned" and len(path) == 2 and source != USER and sources.get(f"tuned.{path[1]}") == USER:
            with open_dict(config):
                config.tuned[path[0]].pop(path[1], None)
