"""Rows of bytes, kept on the host or on a GPU."""

import numpy as np
import torch
from torch import Tensor


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """The array on `device`. A copy from pinned memory joins the GPU's queue, and the host goes on."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


class HostFrames:
    """Indexed with NumPy, whose calls cost a fraction of PyTorch's."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        self.tensor, self.device = torch.empty(rows, width, dtype=torch.uint8), device
        self.array = self.tensor.numpy()

    def read(self, rows: np.ndarray) -> Tensor:
        return send(self.array.take(rows, 0), self.device)

    def write(self, row: int, frame: np.ndarray) -> None:
        self.array[row] = frame


class DeviceFrames:
    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        self.tensor, self.device = torch.empty(rows, width, dtype=torch.uint8, device=device), device

    def read(self, rows: np.ndarray) -> Tensor:
        return self.tensor[send(rows, self.device)]

    def write(self, row: int, frame: np.ndarray) -> None:
        self.tensor[row] = send(frame, self.device)
