"""What to tell a user who typed a key or an option that does not exist."""

from collections import defaultdict

import yaml

from distq.config.resolvers import CONF
from distq.errors import nearest
from distq.storage.identity import flatten


def unknown_key(key: str) -> str:
    owners = _owners()
    if key.startswith("env.kwargs."):
        return f"{key}: unknown key. A new argument takes a plus sign, as in +{key}=…"
    if key in owners:
        return f"{key}: unknown key here. It comes with {' or '.join(owners[key][:4])}."
    ending = [known for known in owners if known.endswith(key.rpartition(".")[2])]
    hint = nearest(key, ending, cutoff=0) or nearest(key, owners, cutoff=0.8)
    return f"{key}: unknown key.{hint} `--help` lists the main ones, and `--cfg job` all."


def unknown_option(group: str, option: str, options: list[str]) -> str:
    beginning = [known for known in options if option.lower().startswith(known)]  # qrdqn is qr, not dqn
    hint = nearest(option, beginning, cutoff=0) or nearest(option, options)
    return f"{group}={option}: no such option.{hint}\nChoose from: {', '.join(options)}, or add your own --config-dir"


def _owners() -> dict[str, list[str]]:
    """Each key of the shipped configs, and the options that set it."""
    owners = defaultdict(list)
    for path in [CONF / "config.yaml", *sorted(CONF.glob("*/*.yaml"))]:
        text, group = path.read_text(encoding="utf-8"), path.parent.name
        at_top = path.parent == CONF or text.startswith("# @package _global_")
        for key in flatten(yaml.safe_load(text), "" if at_top else f"{group}."):
            if not key.startswith(("tuned", "hydra")) and group != "experiment":
                owners[key].append(f"{group}={path.stem}")
    return owners
