"""Three ways to run a kernel over the rows of a batch: NumPy, Numba and plain Python."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import layout as at
from .encoding import FEATURES, encode_many, encode_row, mask_row, unpack

Rows: TypeAlias = NDArray[np.int64]  # (games, WIDTH), C-contiguous
Bytes: TypeAlias = NDArray[np.int8]
Kernel: TypeAlias = Callable[..., None]

CHUNK = 4096  # NumPy works on this many games at a time, so that its temporaries stay in cache
GAMES_PER_THREAD = 16_384  # with fewer, waking a thread costs about what it saves
ON_TURN = np.empty(0, np.int64)  # in place of the observers' seats


@cache
def numba_problem() -> str | None:
    """Why Numba cannot be used, or None if it can."""
    try:
        import numba  # noqa: F401
    except (ImportError, OSError) as error:
        return str(error)
    return None


def chunks(games: int) -> Iterator[slice]:
    return (slice(start, min(start + CHUNK, games)) for start in range(0, games, CHUNK))


@dataclass(frozen=True)
class NumpyBackend:
    name = "numpy"

    def run(self, kernel: Kernel, rows: Rows, *arguments: Any) -> None:
        for chunk in chunks(len(rows)):
            i = np.arange(chunk.start, chunk.stop)
            kernel(rows.reshape(-1), i * at.WIDTH, i, *arguments)

    def observe(self, rows: Rows, seats: NDArray[np.int64], out: Bytes | None) -> Bytes:
        seats = rows[:, at.TURN].copy() if len(seats) == 0 else seats
        if out is None and 0 < len(rows) <= CHUNK:
            return encode_many(rows, seats)
        out = np.empty((len(rows), FEATURES), np.int8) if out is None else out
        for chunk in chunks(len(rows)):
            out[chunk] = encode_many(rows[chunk], seats[chunk])
        return out

    def mask(self, rows: Rows, actions: int) -> Bytes:
        return unpack(rows[:, at.LEGAL], actions)


@dataclass(frozen=True)
class NumbaBackend:
    name = "numba"
    threads: int = 1

    def run(self, kernel: Kernel, rows: Rows, *arguments: Any) -> None:
        loop = _loop_for(kernel)
        threads = min(self.threads, len(rows) // GAMES_PER_THREAD)
        if threads < 2:
            loop(rows, 0, len(rows), *arguments)
            return
        mine, *others = pairwise(len(rows) * n // threads for n in range(threads + 1))
        pool = _helpers(os.getpid(), self.threads - 1)
        running = [pool.submit(loop, rows, *span, *arguments) for span in others]
        try:
            loop(rows, *mine, *arguments)
        finally:  # even after Ctrl-C, nobody may see the rows while they are being written
            for future in running:
                future.result()

    def observe(self, rows: Rows, seats: NDArray[np.int64], out: Bytes | None) -> Bytes:
        out = np.empty((len(rows), FEATURES), np.int8) if out is None else out
        self.run(encode_row, rows, seats, out)
        return out

    def mask(self, rows: Rows, actions: int) -> Bytes:
        out = np.empty((len(rows), actions), np.int8)
        self.run(mask_row, rows, out)
        return out


Backend: TypeAlias = NumpyBackend | NumbaBackend


@cache
def _loop_for(kernel: Kernel) -> Any:
    from .compiler import compile_loop

    return compile_loop(kernel)


@cache
def _helpers(process: int, threads: int) -> ThreadPoolExecutor:
    """A fork leaves the threads behind, so each process has a pool of its own."""
    return ThreadPoolExecutor(threads, "knockout-env")


def run_in_python(kernel: Kernel, rows: Rows, *arguments: Any) -> None:
    """One game at a time. For a game or two, this beats NumPy and needs no compiling."""
    buffers = [item.data if isinstance(item, np.ndarray) else item for item in arguments]
    state = rows.reshape(-1).data
    for i in range(len(rows)):
        kernel(state, i * at.WIDTH, i, *buffers)


def run_per_game(kernel: Kernel, rows: Rows, *arguments: Any) -> None:
    """Run a kernel that branches freely, and so cannot take arrays: compiled, if possible."""
    run = run_in_python if numba_problem() else NumbaBackend().run
    run(kernel, rows, *arguments)
