"""Taking secrets and absolute paths out of what leaves this machine."""

import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any

SECRET_KEY = re.compile(r"(^|[._-])(token|secret|password|passwd|credentials?|auth|(api|access|private)_?key)$", re.I)
ASSIGNMENT = re.compile(r"([\w.-]+)=(\S+)")
URL_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
DIRECTORY = re.compile(r"""(?:(?<![\w:/.~)])|(?<=://))~?/[^\s/][^=,'"\n]*(?=/)""")


def redact(value: Any) -> Any:
    """Text, or plain data that holds some. Slurm's arguments go whole, since they may hold any shell command."""
    return _cleaned(value, lambda text: DIRECTORY.sub(lambda found: _stand_in(found[0]), _text_without_secrets(text)))


def without_secrets(value: Any) -> Any:
    """The same, but with its paths."""
    return _cleaned(value, _text_without_secrets)


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            _cleaned(key, clean): _stand_in(item) if is_secret(key) else _cleaned(item, clean)
            for key, item in value.items()
            if key != "slurm"
        }
    if isinstance(value, list):
        return [_cleaned(item, clean) for item in value]
    return clean(value) if isinstance(value, str) else value


def _text_without_secrets(text: str) -> str:
    text = ASSIGNMENT.sub(lambda pair: f"{pair[1]}={_stand_in(pair[2])}" if is_secret(pair[1]) else pair[0], text)
    return URL_LOGIN.sub("", text)


def is_secret(key: Any) -> bool:
    return SECRET_KEY.search(str(key)) is not None


def _stand_in(value: Any) -> str:
    """Different values stay apart, so that two settings never share a name or a group."""
    return f"<{sha256(str(value).encode()).hexdigest()[:4]}>"
