"""What to tell a user whose overrides or files Hydra cannot compose."""

import re
from collections import defaultdict
from unicodedata import name

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from distq.config import files
from distq.config.resolvers import CONF
from distq.errors import nearest
from distq.storage.identity import flatten

HYDRAS_ERRORS = (HydraException, OmegaConfBaseException)


def explain(error: BaseException) -> str:
    """One of `HYDRAS_ERRORS` in a line or two."""
    text = str(error).strip()
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.partition("/")
        return unknown_option(group, option, list(error.options))
    if isinstance(error, OverrideParseException):
        if odd := [sign for sign in error.override if not sign.isascii()]:
            return f"cannot read the override {error.override}: it has the character {odd[0]} ({name(odd[0], '?')})"
        return f"cannot read the override {error.override}: quote a value that has brackets, commas or other signs"
    if isinstance(error, OmegaConfBaseException):
        return f"{error.full_key}: {text.splitlines()[0]}"
    if lost := re.match(r"In '(env/.+?)': Could not override '\S+@env", text):
        return f"{lost[1]}: its file needs the first line `# @package _global_`"
    if unknown := re.match(r"Could not override '(.+?)'", text):
        return unknown_key(unknown[1])
    if ambiguous := re.match(r"Ambiguous value for argument '(.+)'", text):
        return f"{ambiguous[1]} has several values. Add -m to sweep them, or write a list as [a,b]."
    cause = f" ({str(error.__cause__).splitlines()[0]})" if error.__cause__ else ""
    return " ".join(text.splitlines()[:2]) + cause


def unknown_key(key: str) -> str:
    owners = _owners()
    if key.startswith("env.kwargs."):
        return f"{key}: unknown key. A new argument takes a plus sign, as in +{key}=…"
    if key in owners:
        return f"{key}: unknown key here. It comes with {' or '.join(owners[key][:4])}."
    ending = [known for known in owners if known.endswith(key.rpartition(".")[2])]
    hint = nearest(key, ending, cutoff=0) or nearest(key, owners, cutoff=0.8)
    if key.startswith(("head.", "projection.", "exploration.", "optimizer.", "network.encoder_kwargs.")):
        hint += f" A key of your own class that no file lists takes a plus sign, as in +{key}=…"
    return f"{key}: unknown key.{hint} `--help` lists the main ones, and `--cfg job` all."


def unknown_option(group: str, option: str, options: list[str]) -> str:
    beginning = [known for known in options if option.lower().startswith(known)]  # qrdqn is qr, not dqn
    hint = nearest(option, beginning, cutoff=0) or nearest(option, options)
    return f"{group}={option}: no such option.{hint}\nChoose from: {', '.join(options)}, or add your own --config-dir"


def _owners() -> dict[str, list[str]]:
    """Each key of the shipped configs, and the options that set it."""
    owners = defaultdict(list)
    for path in [CONF / "config.yaml", *sorted(CONF.glob("*/*.yaml"))]:
        (content, package), group = files.read(path), path.parent.name
        at_top = path.parent == CONF or package == "_global_"
        for key in flatten(content, "" if at_top else f"{group}."):
            if not key.startswith(("tuned", "hydra", "recipe.")) and group != "experiment":
                owners[key].append(f"{group}={path.stem}")
    return owners
