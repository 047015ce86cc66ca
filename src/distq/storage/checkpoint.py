"""Checkpoints: tensors and plain data only, so that loading one runs no code.

Replay is kept beside `resume.pt` in compressed blocks. A block's name says how many writes it has had,
so a checkpoint writes only the blocks that changed, and never touches those that the last one needs.
"""

import io
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zstandard

from distq.errors import ConfigError
from distq.replay.buffer import Ring
from distq.storage import migrations
from distq.storage.files import replacing
from distq.storage.folder import FORMAT, RunFolder, check_format

BLOCK_BYTES = 2**24


def save(path: Path, data: dict[str, Any]) -> None:
    buffer = serialized({**data, "format": FORMAT})  # torch.save would report a full disk as an error of its own
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(buffer.getbuffer())


def serialized(data: dict[str, Any]) -> io.BytesIO:
    """Serialize `data`. Raise if `load` would, so that an unreadable checkpoint never replaces a readable one."""
    buffer = io.BytesIO()
    torch.save(data, buffer)
    buffer.seek(0)
    if objects := torch.serialization.get_unsafe_globals_in_checkpoint(buffer):
        raise ConfigError(
            "the state of a callback, a module, the optimizer or the exploration may hold only tensors and plain "
            f"Python data, and not {', '.join(sorted(objects))}"
        )
    return buffer


def load(path: Path) -> dict[str, Any]:
    try:
        data = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise ConfigError(f"there is no {path}") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError) as error:
        raise ConfigError(f"{path} is damaged, or holds more than tensors and plain data") from error
    if isinstance(data, dict) and "pytorch-lightning_version" in data:  # a callback's, such as ModelCheckpoint's
        data = data.get("agent")
    check_format(data, path)
    return migrations.checkpoint(data, data["format"])


def save_run(folder: RunFolder, state: dict[str, Any], rings: dict[str, Ring], restarts: int) -> None:
    """Write the replay's new blocks, then `state`. A change in `restarts` has every block written again."""
    directory = _directory(folder)
    directory.mkdir(parents=True, exist_ok=True)
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    for name, slots, rows in _blocks(rings, restarts):
        if not (directory / name).exists():
            with replacing(directory / name) as file:
                file.write(compressor.compress(slots[rows].data))
    save(folder.checkpoint, state)
    prune(folder, rings, restarts)


def load_rings(folder: RunFolder, rings: dict[str, Ring], restarts: int) -> None:
    for name, slots, rows in _blocks(rings, restarts):
        path = _directory(folder) / name
        try:
            data = np.frombuffer(bytearray(zstandard.decompress(path.read_bytes())), np.uint8)
            slots[rows] = data.reshape(rows.stop - rows.start, slots.shape[1])
        except (OSError, ValueError, zstandard.ZstdError) as error:
            raise ConfigError(f"the checkpoint's replay block {path} is missing or damaged") from error


def prune(folder: RunFolder, rings: dict[str, Ring], restarts: int) -> None:
    """Delete the blocks that `rings` do not need, among them any from a checkpoint that was cut short."""
    needed = {name for name, _, _ in _blocks(rings, restarts)}
    for path in _directory(folder).glob("*.zst*"):
        if path.name not in needed:
            path.unlink()


def _directory(folder: RunFolder) -> Path:
    return folder.checkpoint.parent / "replay"


def _blocks(rings: dict[str, Ring], restarts: int) -> Iterator[tuple[str, Any, slice]]:
    """Yield each block's file name, its ring's slots, and its rows of them."""
    for name, (slots, written) in rings.items():
        size, width = slots.shape
        laps, cursor = divmod(written, size)
        length, filled = max(1, BLOCK_BYTES // width), min(written, size)
        for start in range(0, filled, length):
            count = min(length, filled - start)
            writes = laps * count + min(max(cursor - start, 0), count)
            yield f"{name}-{start}-{writes}-{restarts}.zst", slots, slice(start, start + count)
