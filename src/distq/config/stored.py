"""Settling what a launch asks for against the folders that it finds."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from distq.config.composed import Request
from distq.config.continuing import Known, Settled, settle
from distq.config.origin import USER, Origin
from distq.errors import BadInput, Impossible
from distq.settings import Settings
from distq.storage.folder import RunFolder
from distq.storage.identity import flatten


def settle_run(request: Request, path: Path) -> Settled:
    """What a lone run trains with. The folder still refuses it if the user's own settings differ."""
    return settle_all([request], stored_jobs([path] if RunFolder(path).has_training() else []).values())[0]


def settle_all(requests: list[Request], stored: Iterable[Known]) -> list[Settled]:
    return settle([Known(_as_stored(request.config), request.origin) for request in requests], list(stored))


def stored_jobs(paths: Iterable[Path]) -> dict[Path, Known]:
    """Those of `paths` that hold a run. A damaged config is left for its folder to refuse."""
    jobs = {}
    for path in paths:
        with suppress(BadInput):
            if (config := RunFolder(path).config()) and "exact" not in config:
                jobs[path] = Known(config, _origin(path, config))
    return jobs


def kept_note(settled: Iterable[Settled]) -> str | None:
    if kept := sorted({change for one in settled for change in one.kept}):
        return f"Keeping the stored settings where today's defaults differ: {', '.join(kept)}"
    return None


def _as_stored(config: dict[str, Any]) -> dict[str, Any]:
    """Typed, and without the keys that its head ignores."""
    try:
        return Settings.parse(config).dump()
    except Impossible:  # under today's defaults. It may be possible under the stored ones.
        return config


def _origin(path: Path, config: dict[str, Any]) -> Origin:
    """Without a record, the keys that were swept are all that is known to be the user's."""
    if recorded := Origin.read(path):
        return recorded
    swept, keys = RunFolder(path).progress().get("swept", []), flatten(config)
    return Origin({key: USER for key in swept if key in keys}, chosen=[key for key in swept if f"{key}.name" in keys])
