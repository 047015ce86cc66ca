"""Reading the overrides of a command line, and applying those that set or delete a value."""

import re
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString

from distq.errors import ConfigError
from distq.launch.config import files, layers
from distq.launch.config.layers import Layer
from distq.storage.identity import flatten

TEXT_KEYS = re.compile(
    r"[+]*(name|init|\w+\.(name|project|entity|path)|hydra\.(run|sweep)\.dir|hydra\.job\.env_set\.\w+)"
)
HYDRA_SYNTAX = re.compile(r"""["'\[\]{}()\\]|^null$""")


@cache  # a sweep's cells repeat their overrides, and the parser is slow
def parsed(override: str) -> Override:
    return OverridesParser.create().parse_overrides([override])[0]


def as_meant(override: str) -> str:
    """Quote text that Hydra would misread, such as `name=1.10` or `name=übung`, and fix typographic minuses."""
    key, equals, text = override.partition("=")
    if not TEXT_KEYS.fullmatch(key):
        text = files.with_plain_minus(text)
        if text.isascii() or not re.fullmatch(r"[\w ,./~-]+", text):
            return f"{key}{equals}{text}"
    if HYDRA_SYNTAX.search(text) or not text:
        return override
    return f"{key}={','.join(QuotedString(part, Quote.single).with_quotes() for part in text.split(','))}"


def values_set_by(change: Override) -> dict[str, Any]:
    """Return the values that an override sets, by dotted key."""
    return flatten({change.key_or_group: change.value()})


def apply(config: Layer, changes: list[Override]) -> Layer:
    """Apply the overrides to `config` in place, and return it."""
    for change in changes:
        if change.is_delete():
            parent, name = layers.locate(config, change.key_or_group)
            if isinstance(parent, dict) and name not in parent:
                raise ConfigError("there is no such key to delete", change.key_or_group)
            del parent[name]
        else:
            layers.assign(config, change.key_or_group, change.value())
    return config
