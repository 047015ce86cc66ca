"""What to tell a user whose overrides or files Hydra cannot compose."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from unicodedata import name

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from distq.errors import ConfigError, nearest
from distq.launch.config import files
from distq.storage.identity import flatten


@contextmanager
def explaining() -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into a line or two."""
    try:
        yield
    except OmegaConfBaseException as error:
        raise ConfigError(str(error).splitlines()[0], error.full_key or None) from error
    except HydraException as error:
        raise _explain(error) from error


def _explain(error: HydraException) -> ConfigError:
    text = str(error).strip()
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.partition("/")
        return _unknown_option(group, option, list(error.options))
    if isinstance(error, OverrideParseException):
        cause = "quote a value that has brackets, commas or other signs"
        if odd := [sign for sign in error.override if not sign.isascii()]:
            cause = f"it has the character {odd[0]} ({name(odd[0], '?')})"
        return ConfigError(f"cannot read the override {error.override}: {cause}")
    if lost := re.match(r"In '(env/.+?)':.*'\S+@env", text, re.DOTALL):
        return ConfigError(f"{lost[1]} needs the first line `# @package _global_`", "env")
    cause = f" ({str(error.__cause__).splitlines()[0]})" if error.__cause__ else ""
    return ConfigError(" ".join(text.splitlines()[:2]) + cause)


def unknown_key(key: str) -> ConfigError:
    owners = _owners()
    if key.startswith(("env.kwargs.", "eval.env.", "callbacks.", "trainer.")):
        return ConfigError(f"unknown key. A new one takes a plus sign, as in +{key}=…", key)
    if key in owners:
        return ConfigError(f"unknown key here. It comes with {' or '.join(owners[key][:4])}.", key)
    ending = [known for known in owners if known.endswith(key.rpartition(".")[2])]
    hint = nearest(key, ending, cutoff=0) or nearest(key, owners, cutoff=0.8)
    return ConfigError(f"unknown key.{hint} `--help` lists the main ones, and `--cfg job` all.", key)


def _unknown_option(group: str, option: str, options: list[str]) -> ConfigError:
    beginning = [known for known in options if option.lower().startswith(known)]  # qrdqn is qr, not dqn
    hint = nearest(option, beginning, cutoff=0) or nearest(option, options)
    choices = f"Choose from: {', '.join(options)}, or add your own --config-dir"
    return ConfigError(f"there is no option {option}.{hint}\n{choices}", group)


def _owners() -> dict[str, list[str]]:
    """Map each key of the shipped configs to the options that set it."""
    owners = defaultdict(list)
    for path in [files.CONF / "config.yaml", *sorted(files.CONF.glob("*/*.yaml"))]:
        (content, package), group = files.read(path), path.parent.name
        at_top = path.parent == files.CONF or package == "_global_"
        for key in flatten(content, "" if at_top else f"{group}."):
            if not key.startswith(("tuned", "hydra", "recipe.")) and group != "experiment":
                owners[key].append(f"{group}={path.stem}")
    return owners
