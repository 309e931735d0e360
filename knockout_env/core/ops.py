"""The few operations that let one function serve one game or an array of games.

A rule is written with plain arithmetic and branches only through `select`, `some` and `those`.
It then runs unchanged on Python integers, on NumPy arrays with an entry per game, and under
Numba, for which `lowering` supplies its own form of each function here.
"""

from typing import Any, TypeAlias

import numpy as np

# Each of these is one value, or an array with one value per game.
Int: TypeAlias = Any
Bool: TypeAlias = Any
Float: TypeAlias = Any
Cards: TypeAlias = Any  # a set of cards: bit 13 * suit + rank
Seats: TypeAlias = Any  # a set of seats: bit 0 is seat 0

Buffer: TypeAlias = Any  # anything indexable: a list, an array, a memoryview or a pointer

INT_MAX = 2**63 - 1
SCRATCH_SIZE = 64
WINDOW = 16  # floats that `nonzeros` looks at
LANES = 32  # the rows of `add_rows` are a multiple of this long


def select(condition: Bool, yes: Any, no: Any) -> Any:
    """`yes` where the condition holds, and `no` elsewhere."""
    if condition is True:
        return yes
    if condition is False:
        return no
    if condition.size > 500 and np.result_type(yes, no) == np.int64:
        return no + (yes - no) * condition  # `where` branches, and so mispredicts
    return np.where(condition, yes, no)


def only_if(condition: Bool, value: Any) -> Any:
    """`select(condition, value, 0)`, which NumPy does quickest as a product."""
    return value * condition


def some(condition: Bool) -> bool:
    """Whether the condition holds in any game."""
    return condition is True or (condition is not False and bool(np.count_nonzero(condition)))


def those(values: Any, condition: Bool) -> Any:
    """The values of the games where the condition holds. Call it only after `some`."""
    if condition is True or np.count_nonzero(condition) == len(condition):
        return values
    return values.compress(condition)


def count(bits: Int) -> Int:
    """The size of a set."""
    if type(bits) is int:
        return bits.bit_count()
    return np.bitwise_count(bits).astype(np.int64)


def lowest(bits: Int) -> Int:
    """The lowest member of a set, which must not be empty."""
    if type(bits) is int:
        return (bits & -bits).bit_length() - 1
    return count(~bits & (bits - 1))


def highest(bits: Int) -> Int:
    """The highest member of a set of cards or seats, or -1 if it is empty."""
    if type(bits) is int:
        return bits.bit_length() - 1
    return np.frexp(bits)[1].astype(np.int64) - 1


def store(table: Buffer, i: Int, column: Int, value: Int) -> None:
    """`table[i, column] = value`, which NumPy does twice as fast with one index and one type."""
    if type(i) is int:
        table[i, column] = value
    else:
        table.reshape(-1)[i * table.shape[1] + column] = value.astype(table.dtype)


def times(a: Int, b: Int) -> Int:
    """The product modulo 2**63."""
    return a * b & INT_MAX


def scratch() -> Buffer:
    """Room for SCRATCH_SIZE integers, unset, which lasts until the caller returns."""
    return [0] * SCRATCH_SIZE


def float_scratch() -> Buffer:
    """The same, for floats."""
    return [0.0] * SCRATCH_SIZE


def onward(buffer: Buffer, start: int) -> Buffer:
    """`buffer[start:]`, for one that is flat and contiguous. It has no length when compiled."""
    return buffer[start:]


def copy_into(out: Buffer, source: Buffer, items: int) -> None:
    """Copy the start of one buffer to the start of another, of the same type."""
    out[:items] = source[:items]


def spread(out: Buffer, start: int, bits: int) -> None:
    """Write the 56 lowest bits as that many bytes of `out`, which must have room for them."""
    for place in range(56):
        out[start + place] = bits >> place & 1


def split(out: Buffer, start: int, word: int) -> None:
    """Write a word as eight bytes of `out`, the lowest first."""
    for place in range(8):
        out[start + place] = word >> 8 * place & 0xFF


def nonzeros(values: Buffer) -> int:
    """Which of the first WINDOW floats are not zero, as bits."""
    return sum(1 << n for n in range(WINDOW) if values[n] != 0)


def add_rows(out: Buffer, matrix: Buffer, width: int, weights: Buffer, picked: int) -> None:
    """Add to `out` the rows of a flat matrix that are `picked`, as bits, each times its weight."""
    rows = [row for row in range(picked.bit_length()) if picked >> row & 1]
    table = np.asarray(matrix[: picked.bit_length() * width]).reshape(-1, width)
    np.asarray(out)[:width] += np.asarray(weights)[rows] @ table[rows]


def prefetch(buffer: Buffer, start: int, items: int) -> None:
    """Compiled, this brings items into the processor's cache. They may lie beyond the buffer."""


def look_ahead(state: Buffer, i: Int, log: Buffer) -> None:
    """Compiled, this has the processor fetch the row and the log of a game that is soon to move."""
