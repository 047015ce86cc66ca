"""Error messages for overrides and files that Hydra cannot compose."""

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
        if non_ascii := [character for character in error.override if not character.isascii()]:
            cause = f"it has the character {non_ascii[0]} ({name(non_ascii[0], '?')})"
        return ConfigError(f"cannot read the override {error.override}: {cause}")
    if headerless := re.match(r"In '(env/.+?)':.*'\S+@env", text, re.DOTALL):
        return ConfigError(f"{headerless[1]} needs the first line `# @package _global_`", "env")
    cause = f" ({str(error.__cause__).splitlines()[0]})" if error.__cause__ else ""
    return ConfigError(" ".join(text.splitlines()[:2]) + cause)


def unknown_key(key: str) -> ConfigError:
    options_by_key = _options_by_key()
    if key.startswith(("env.kwargs.", "eval.env.", "callbacks.", "trainer.")):
        return ConfigError(f"unknown key. A new one takes a plus sign, as in +{key}=…", key)
    if key in options_by_key:
        return ConfigError(f"unknown key here. It comes with {' or '.join(options_by_key[key][:4])}.", key)
    same_ending = [known for known in options_by_key if known.endswith(key.rpartition(".")[2])]
    hint = nearest(key, same_ending, cutoff=0) or nearest(key, options_by_key, cutoff=0.8)
    return ConfigError(f"unknown key.{hint} `--help` lists the main ones, and `--cfg job` all.", key)


def _unknown_option(group: str, option: str, options: list[str]) -> ConfigError:
    prefixes = [known for known in options if option.lower().startswith(known)]  # qrdqn is qr, not dqn
    hint = nearest(option, prefixes, cutoff=0) or nearest(option, options)
    choices = f"Choose from: {', '.join(options)}, or add your own --config-dir"
    return ConfigError(f"there is no option {option}.{hint}\n{choices}", group)


def _options_by_key() -> dict[str, list[str]]:
    """Map each key of the shipped configs to the options that set it."""
    options_by_key = defaultdict(list)
    for path in [files.CONF / "config.yaml", *sorted(files.CONF.glob("*/*.yaml"))]:
        (content, package), group = files.read(path), path.parent.name
        at_top = path.parent == files.CONF or package == "_global_"
        for key in flatten(content, "" if at_top else f"{group}."):
            if not key.startswith(("tuned", "hydra", "recipe.")) and group != "experiment":
                options_by_key[key].append(f"{group}={path.stem}")
    return options_by_key
