"""The layers of a small network, for kernels. Buffers are flat, and hold float32.

A layer is its bias and then a row of weights for each input. Its width is a multiple of LANES.
"""

import numpy as np
from numpy.typing import NDArray

from .ops import WINDOW, Buffer, add_rows, copy_into, nonzeros, onward

WORD = 3 * WINDOW  # inputs, whose weights stay in cache
CACHE_LINE = 64


def aligned(values: NDArray[np.floating]) -> NDArray[np.float32]:
    """A copy that starts a cache line, so that no load of a vector straddles two."""
    spare = np.empty(len(values) + CACHE_LINE, np.float32)
    start = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    copy = spare[start : start + len(values)]
    copy[:] = values
    return copy


def linear(
    layer: Buffer, inputs: Buffer, rows: int, size: int, stride: int, out: Buffer, width: int
) -> Buffer:
    """(rows, size), `stride` apart -> (rows, width). Returns the layer after this one.

    Most inputs are zero, and this skips them, which a matrix product cannot.
    """
    for row in range(rows):
        copy_into(onward(out, row * width), layer, width)
    for start in range(0, size, WORD):
        weights = onward(layer, (1 + start) * width)
        for row in range(rows):
            some = onward(inputs, row * stride + start)
            picked = _nonzero_among(onward(inputs, row * stride), start, size)
            add_rows(onward(out, row * width), weights, width, some, picked)
    return onward(layer, (1 + size) * width)


def _nonzero_among(values: Buffer, start: int, size: int) -> int:
    """As bits, for a WORD from `start`. A window moves back, to read nothing past the end."""
    picked = 0
    for first in range(0, WORD, WINDOW):
        back = max(start + first + WINDOW - size, 0)
        picked |= nonzeros(onward(values, start + first - back)) >> back << first
    return picked


def relu(values: Buffer, size: int) -> None:
    """A choice between the value and zero would compile to masked stores, which are slow."""
    for n in range(size):
        values[n] = (values[n] + abs(values[n])) * np.float32(0.5)


def add_to(values: Buffer, more: Buffer, size: int) -> None:
    for n in range(size):
        values[n] += more[n]
