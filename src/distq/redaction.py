"""Taking secrets and absolute paths out of what leaves this machine."""

import re
from hashlib import sha256
from typing import Any

SECRET_KEY = re.compile(r"(^|[._-])(token|secret|password|passwd|credentials?|auth|(api|access|private)_?key)$", re.I)
ASSIGNMENT = re.compile(r"([\w.-]+)=(\S+)")
URL_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
DIRECTORY = re.compile(r"""(?:(?<![\w:/.~)])|(?<=://))~?/[^\s/][^=,'"\n]*(?=/)""")


def redact(value: Any) -> Any:
    """Text, or plain data that holds some. Slurm's arguments go whole, since they may hold any shell command."""
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if key != "slurm"}
        return {redact(key): _stand_in(item) if is_secret(key) else redact(item) for key, item in kept.items()}
    if isinstance(value, list):
        return [redact(item) for item in value]
    if not isinstance(value, str):
        return value
    text = ASSIGNMENT.sub(lambda pair: f"{pair[1]}={_stand_in(pair[2])}" if is_secret(pair[1]) else pair[0], value)
    return DIRECTORY.sub(lambda directory: _stand_in(directory[0]), URL_LOGIN.sub("", text))


def is_secret(key: Any) -> bool:
    return SECRET_KEY.search(str(key)) is not None


def _stand_in(value: Any) -> str:
    """Different values stay apart, so that two settings never share a name or a group."""
    return f"<{sha256(str(value).encode()).hexdigest()[:4]}>"
