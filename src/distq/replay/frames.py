"""Rows of bytes, kept on the host, compressed there, or on a GPU."""

from abc import ABC, abstractmethod

import lz4.block
import numpy as np
import torch
from torch import Tensor

LIST_ENTRY = 56  # bytes that Python spends on each compressed frame


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """Return the array on `device`. A copy to a GPU goes through pinned memory, so the host does not wait."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


class Frames(ABC):
    """As with an array (row, byte), a slice of rows can be read or assigned. Checkpoints do that."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        self.shape, self.device = (rows, width), device

    @abstractmethod
    def read(self, rows: np.ndarray) -> Tensor:
        """Return the frames (..., byte) in these `rows` (...), on the device."""

    @abstractmethod
    def write(self, row: int, frame: np.ndarray) -> None: ...

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.read(np.arange(rows.start, rows.stop)).cpu().numpy()

    def __setitem__(self, rows: slice, frames: np.ndarray) -> None:
        for row, frame in enumerate(frames, rows.start):
            self.write(row, frame)


class HostFrames(Frames):
    """Indexed with NumPy, whose calls cost a fraction of PyTorch's."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        super().__init__(rows, width, device)
        self.array = np.empty(self.shape, np.uint8)

    def read(self, rows: np.ndarray) -> Tensor:
        return send(self.array.take(rows, 0), self.device)

    def write(self, row: int, frame: np.ndarray) -> None:
        self.array[row] = frame


class CompressedFrames(Frames):
    """Each frame by itself in LZ4, which loses nothing and unpacks an Atari screen in a microsecond."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        super().__init__(rows, width, device)
        self.packed = [b""] * rows

    @staticmethod
    def size(frame: np.ndarray) -> int:
        return len(lz4.block.compress(frame)) + LIST_ENTRY

    def read(self, rows: np.ndarray) -> Tensor:
        data = bytearray().join([lz4.block.decompress(self.packed[row]) for row in rows.ravel().tolist()])
        return send(np.frombuffer(data, np.uint8).reshape(*rows.shape, -1), self.device)

    def write(self, row: int, frame: np.ndarray) -> None:
        self.packed[row] = lz4.block.compress(frame)


class DeviceFrames(Frames):
    """A GPU commits its memory at once, so only the `planned` rows are allocated until more are written."""

    def __init__(self, rows: int, width: int, device: torch.device, planned: int | None = None) -> None:
        super().__init__(rows, width, device)
        # Episodes that a time limit cuts take one more frame each.
        allocated = rows if planned is None else min(rows, planned + planned // 20)
        self.tensor = torch.empty((allocated, width), dtype=torch.uint8, device=device)

    def read(self, rows: np.ndarray) -> Tensor:
        return self.tensor[send(rows, self.device)]

    def write(self, row: int, frame: np.ndarray) -> None:
        self[row : row + 1] = frame[None]

    def __setitem__(self, rows: slice, frames: np.ndarray) -> None:
        """Upload a block of rows in one copy, and grow the tensor if they lie beyond its end."""
        if rows.stop > len(self.tensor):
            self.tensor.resize_(min(self.shape[0], rows.stop + rows.stop // 4), self.shape[1])
        self.tensor[rows] = send(frames, self.device)
