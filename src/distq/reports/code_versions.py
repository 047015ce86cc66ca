"""The user's own code as two more keys of a setting, `code.env` and `code.agent`."""

from typing import Any

from distq.storage.identity import fingerprint
from distq.storage.provenance import Provenance, named_in

UNRECORDED = "unrecorded"


def code_keys(config: dict[str, Any], versions: list[Provenance]) -> dict[str, str]:
    """A short hash for each part that has code of the user's. A run that was continued across an edit has several."""
    keys = {}
    for part, names in named_in(config).items():
        hashes = [fingerprint(version[part])[:6] if version[part] else UNRECORDED for version in versions]
        hashes = [now for before, now in zip([None, *hashes], hashes, strict=False) if now != before]
        if hashes != [UNRECORDED] or names:
            keys[part] = "→".join(hashes)
    return keys
