"""Taking secrets and absolute paths out of what leaves this machine."""

import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

SECRET_KEY = re.compile(
    r"secret|passw(or)?d|passphrase|credential|authorization|(api|access|private)[_-]?key"
    r"|(^|[._-])(token|auth|pwd|cookie|bearer)$|(access|auth|api)token$",
    re.I,
)
# Any other `key` may be a secret too, unless it is known to name an entry of a dictionary.
ANY_KEY = re.compile(r"(^|[._-])key$|[a-z](Key|Token)$|_KEY$")
ENTRY_KEY = re.compile(r"(obs|observation|image|state|goal|info|mask|action|reward|metric|sort)_key$")
ASSIGNMENT = re.compile(r"([\w.-]+)=([^\s&?]+)")
URL_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
DIRECTORY = re.compile(r"""(?:(?<![\w:/.~)])|(?<=://))~?/[^\s/][^=,'"\n]*(?=/)""")


def redact(value: Any) -> Any:
    """Return text or plain data without secrets, directories or Slurm's arguments, which may hold any command."""

    def clean(text: str) -> str:
        return DIRECTORY.sub(lambda match: _placeholder(match[0]), _text_without_secrets(text))

    return _cleaned(value, clean)


def without_secrets(value: Any) -> Any:
    """Return text or plain data without secrets or Slurm's arguments, but with its paths."""
    return _cleaned(value, _text_without_secrets)


def without_values_of(config: dict[str, Any], text: str) -> str:
    """Take the config's secrets out of a text that may quote them in any form, such as an error's."""
    for secret in sorted(_secrets(config), key=len, reverse=True):
        text = text.replace(secret, _placeholder(secret))
    return text


def _secrets(value: Any, hidden: bool = False) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secrets(item, hidden or _is_hidden(key))
    elif hidden and value and isinstance(value, str):
        yield value


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            _cleaned(key, clean): _placeholder(item) if _is_hidden(key) else _cleaned(item, clean)
            for key, item in value.items()
            if key != "slurm"
        }
    if isinstance(value, list):
        return [_cleaned(item, clean) for item in value]
    return clean(value) if isinstance(value, str) else value


def _text_without_secrets(text: str) -> str:
    text = ASSIGNMENT.sub(lambda pair: f"{pair[1]}={_placeholder(pair[2])}" if _is_hidden(pair[1]) else pair[0], text)
    return URL_LOGIN.sub(lambda login: f"{_placeholder(login[0])}@", text)


def is_secret(key: Any) -> bool:
    return SECRET_KEY.search(str(key)) is not None


def _is_hidden(key: Any) -> bool:
    return is_secret(key) or bool(ANY_KEY.search(str(key)) and not ENTRY_KEY.search(str(key)))


def _placeholder(value: Any) -> str:
    """Return a short hash of the value, so that different settings keep different names and groups."""
    return f"<{sha256(str(value).encode()).hexdigest()[:4]}>"
