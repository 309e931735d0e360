"""Three ways to run a kernel over the rows of a batch: NumPy, Numba and plain Python."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import layout as at
from .bits import KNOCK
from .ops import Buffer, spread

Rows: TypeAlias = NDArray[np.int64]  # (games, WIDTH), C-contiguous
Kernel: TypeAlias = Callable[..., None]

CHUNK = 4096  # NumPy works on this many games at a time, so that its temporaries stay in cache
FEW_GAMES = 8
GAMES_PER_THREAD = 16_384  # with fewer, waking a thread costs about what it saves


@cache
def numba_problem() -> str | None:
    """Why Numba cannot be used, or None if it can."""
    try:
        import numba

        from . import compiler  # noqa: F401
    except Exception as error:  # it is missing, or its insides have changed
        return f"{type(error).__name__}: {error}"
    return "NUMBA_DISABLE_JIT is set" if numba.config.DISABLE_JIT else None


def unpack(words: NDArray[np.int64], bits: int) -> NDArray[np.int8]:
    """The low bits of each word: (...) -> (..., bits)."""
    raw = np.ascontiguousarray(words).reshape(*words.shape, 1).view(np.uint8)
    return np.unpackbits(raw, axis=-1, count=bits, bitorder="little").view(np.int8)


def mask_row(state: Buffer, game: int, i: int, out: Buffer) -> None:
    spread(out, i * out.shape[1], state[game + at.LEGAL])
    if out.shape[1] > KNOCK:
        out[i, KNOCK] = state[game + at.LEGAL] >> KNOCK


def chunks(games: int) -> Iterator[slice]:
    return (slice(start, min(start + CHUNK, games)) for start in range(0, games, CHUNK))


@lru_cache(maxsize=4)
def _places(start: int, stop: int) -> tuple[Rows, Rows]:
    """`game` and `i` for these games."""
    i = np.arange(start, stop)
    return i * at.WIDTH, i


@dataclass(frozen=True)
class NumpyBackend:
    name = "numpy"

    def run(self, kernel: Kernel, rows: Rows, *arguments: object) -> None:
        for chunk in chunks(len(rows)):
            kernel(rows.reshape(-1), *_places(chunk.start, chunk.stop), *arguments)

    def run_straight(self, kernel: Kernel, rows: Rows, *arguments: object) -> None:
        """For a kernel that treats all games alike: it gets whole columns, with no gather."""
        for chunk in chunks(len(rows)):
            kernel(rows[chunk].T, 0, chunk, *arguments)

    def mask(self, rows: Rows, actions: int) -> NDArray[np.int8]:
        return unpack(rows[:, at.LEGAL], actions)


@dataclass(frozen=True)
class NumbaBackend:
    name = "numba"
    threads: int = 1

    def run(self, kernel: Kernel, rows: Rows, *arguments: object) -> None:
        loop = _loop_for(kernel)
        if self.threads == 1 or len(rows) < 2 * GAMES_PER_THREAD:
            loop(rows, 0, len(rows), *arguments)
            return
        threads = min(self.threads, len(rows) // GAMES_PER_THREAD)
        mine, *others = pairwise(len(rows) * n // threads for n in range(threads + 1))
        pool = _helpers(os.getpid(), self.threads - 1)
        running = [pool.submit(loop, rows, *span, *arguments) for span in others]
        try:
            loop(rows, *mine, *arguments)
        finally:  # even after Ctrl-C, nobody may see the rows while they are being written
            for future in running:
                future.result()

    run_straight = run

    def mask(self, rows: Rows, actions: int) -> NDArray[np.int8]:
        out = np.empty((len(rows), actions), np.int8)
        self.run(mask_row, rows, out)
        return out


Backend: TypeAlias = NumpyBackend | NumbaBackend


@cache
def _loop_for(kernel: Kernel) -> Kernel:
    from .compiler import compile_loop

    loop: Kernel = compile_loop(kernel)
    return loop


def compile_rule(rule: Callable[..., Any]) -> Callable[..., Any]:
    """A rule for one game as machine code, to be called from Python with an array for its state."""
    from .compiler import compile_call

    compiled: Callable[..., Any] = compile_call(rule)
    return compiled


@cache
def compile_function(function: Kernel) -> Kernel:
    """A function of arrays as machine code."""
    from .compiler import compile_whole

    compiled: Kernel = compile_whole(function)
    return compiled


@cache
def _helpers(process: int, threads: int) -> ThreadPoolExecutor:
    """A fork leaves the threads behind, so each process has a pool of its own."""
    return ThreadPoolExecutor(threads, "knockout-env")


def run_in_python(kernel: Kernel, rows: Rows, *arguments: object) -> None:
    """One game at a time. For a game or two, this beats NumPy and needs no compiling."""
    buffers = [item.data if isinstance(item, np.ndarray) else item for item in arguments]
    state = rows.reshape(-1).data
    for i in range(len(rows)):
        kernel(state, i * at.WIDTH, i, *buffers)


def run_shared(backend: Backend, kernel: Kernel, rows: Rows, *arguments: object) -> None:
    """Run a kernel that serves every backend. For a few games, plain Python beats NumPy."""
    if len(rows) <= FEW_GAMES and backend.name == "numpy":
        run_in_python(kernel, rows, *arguments)
    else:
        backend.run(kernel, rows, *arguments)


def run_per_game(kernel: Kernel, rows: Rows, *arguments: object) -> None:
    """Run a kernel that branches freely, and so cannot take arrays: compiled, if possible."""
    run = run_in_python if numba_problem() else NumbaBackend().run
    run(kernel, rows, *arguments)
