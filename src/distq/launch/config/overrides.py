"""Reading overrides as they were meant."""

import re
from functools import cache

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString

TEXT_KEYS = re.compile(
    r"[+]*(name|init|\w+\.(name|project|entity|path)|hydra\.(run|sweep)\.dir|hydra\.job\.env_set\.\w+)"
)
HYDRAS_SIGNS = re.compile(r"""["'\[\]{}()\\]|^null$""")


@cache  # a sweep's cells repeat their overrides, and the parser is slow
def parsed(override: str) -> Override:
    return OverridesParser.create().parse_overrides([override])[0]


def as_meant(override: str) -> str:
    """Hydra would read `name=1.10` as the number 1.1, and can read `name=übung` only in quotes."""
    key, equals, text = override.partition("=")
    if not TEXT_KEYS.fullmatch(key):
        text = with_plain_minus(text)
        if text.isascii() or not re.fullmatch(r"[\w ,./~-]+", text):
            return f"{key}{equals}{text}"
    if HYDRAS_SIGNS.search(text) or not text:
        return override
    return f"{key}={','.join(QuotedString(part, Quote.single).with_quotes() for part in text.split(','))}"


def with_plain_minus(text: str) -> str:
    """A number that was pasted from a document starts with a typographic minus or a dash."""
    return re.sub(r"(?<!\w)[−–](?=\.?\d)", "-", text)
