"""Max pooling over 2 × 2 pixels and its gradient, as loops that Numba vectorises. They give PyTorch's bits sooner.

Arrays are (batch, height, width, channel). They hold the bits of bf16 or float32 as integers, since NumPy has no bf16.
"""

import numpy as np
from numba import njit


@njit(inline="always")
def _value(bits: np.integer, itemsize: int) -> np.float32:
    return np.uint32(np.uint32(bits) << (32 - 8 * itemsize)).view(np.float32)


@njit
def pool(images: np.ndarray, maxima: np.ndarray, places: np.ndarray) -> None:
    """Fill in each window's maximum and its place in the image. The first of equal values wins, and NaN beats all."""
    _, height, width, channels = images.shape
    for sample, row, column in np.ndindex(maxima.shape[:3]):
        top, left = 2 * row, 2 * column
        bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
        for channel in range(channels):
            best, place = images[sample, top, left, channel], top * width + left
            for y, x in ((top, right), (bottom, left), (bottom, right)):
                bits = images[sample, y, x, channel]
                value = _value(bits, images.itemsize)
                wins = (value > _value(best, images.itemsize)) | (value != value)
                best, place = bits if wins else best, y * width + x if wins else place
            maxima[sample, row, column, channel], places[sample, row, column, channel] = best, place


@njit
def unpool(of_maxima: np.ndarray, places: np.ndarray, of_images: np.ndarray) -> None:
    """Fill in the gradient `of_images`, which is that `of_maxima` at their `places` and 0 elsewhere."""
    _, rows, columns, channels = of_maxima.shape
    for sample, y, x in np.ndindex(of_images.shape[:3]):
        row, column, place = min(y // 2, rows - 1), min(x // 2, columns - 1), y * of_images.shape[2] + x
        for channel in range(channels):
            is_maximum = places[sample, row, column, channel] == place
            of_images[sample, y, x, channel] = of_maxima[sample, row, column, channel] * is_maximum
