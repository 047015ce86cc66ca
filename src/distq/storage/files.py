"""Writing files and naming folders safely."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is complete and on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def folder_name(text: str) -> str:
    """Return `text` as one path component. Text that had to change gains a hash, so that no two names collide."""
    plain = re.sub(r"[^\w.+=,@ -]|^[. ]", "_", text).encode()[:120].decode(errors="ignore")
    return text if text and plain == text else f"{plain}-{sha256(text.encode()).hexdigest()[:8]}"
