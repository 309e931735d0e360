"""The observation: what one seat knows, as small integers, with seats counted from its own.

Most of it is sets, written an element a bit. The small sets are put together here once, for every
backend. Spreading bits into bytes is most of the cost, so that has a tuned form for each.
"""

import sys
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import DTypeLike, NDArray

from ..core import (
    CHUNK,
    DECK,
    KNOCK,
    MAX_SEATS,
    RANKS,
    SUITS,
    Backend,
    Buffer,
    Int,
    Log,
    Rows,
    chunks,
    first_from,
    is_over,
    onward,
    round_number,
    split,
    spread,
    unpack,
)
from ..core import layout as at
from ..util.checks import number_type
from .base import Encoding, HasHandSize, Observations

Bytes = NDArray[np.int8]


class Field(NamedTuple):
    name: str
    size: int
    high: int
    meaning: str


FIELDS = (
    Field("hand", DECK, 1, "The observer's cards"),
    Field("turned_up", DECK, 1, "The turned-up card, in round 1"),
    Field("trick", DECK, 1, "The cards on the table"),
    Field("played", MAX_SEATS * DECK, 1, "Each seat's cards played this round, table included"),
    Field("trump", SUITS, 1, "Trumps; all zero until they are named"),
    Field("led", SUITS, 1, "The suit led; all zero on an empty table"),
    Field("voids", MAX_SEATS * SUITS, 1, "The suits that each seat has failed to follow"),
    Field("alive", MAX_SEATS, 1, "Who is still in"),
    Field("waiting", MAX_SEATS, 1, "Who is yet to act in this trick"),
    Field("leader", MAX_SEATS, 1, "Who leads this trick"),
    Field("winning", MAX_SEATS, 1, "Who is winning it so far"),
    Field("caller", MAX_SEATS, 1, "Who names trumps this round"),
    Field("opener", MAX_SEATS, 1, "Who was on lead when the round began"),
    Field("dogs", MAX_SEATS, 1, "Who is a dog"),
    Field("dogs_life", 1, 1, "Whether the dog's life is still to be had"),
    Field("tricks", MAX_SEATS, RANKS, "Each seat's tricks this round"),
    Field("hand_size", 1, RANKS, "The cards dealt to each player this round"),
    Field("round", 1, RANKS, "The round, from 1"),
    Field("num_players", 1, MAX_SEATS, "The table size"),
)
LAYOUT = {
    field.name: slice(stop - field.size, stop)
    for field, stop in zip(FIELDS, accumulate(field.size for field in FIELDS), strict=True)
}
HIGH = np.repeat([field.high for field in FIELDS], [field.size for field in FIELDS])
FEATURES = len(HIGH)

PLAYED_AT, SUITS_AT, SEATS_AT, COUNTS_AT = (
    LAYOUT[name].start for name in ("played", "trump", "alive", "tricks")
)
ROUND_AT = LAYOUT["hand_size"].start
EVERY_SET = sum(1 << MAX_SEATS * n for n in range(7))  # the lowest bit of each set of seats
ON_TURN = np.empty(0, np.int64)  # in place of the observers' seats

assert sys.byteorder == "little", "words are read as their bytes, lowest first"


class Flat(Encoding):
    version = "KnockoutWhist-v0"

    def space(self, rules: HasHandSize) -> Box:
        return Box(0, HIGH.astype(np.float32), dtype=np.float32)

    def split(self, observations: Any) -> dict[str, Any]:
        return {name: observations[..., span] for name, span in LAYOUT.items()}

    def encode_rows(
        self, rules: HasHandSize, backend: Backend, rows: Rows, log: Log, seats: NDArray[np.int64]
    ) -> Observations:
        return _as_bytes(backend, rows, seats, None)


ENCODING = Flat()


def small_fields(state: Buffer, game: Int, seat: Int) -> tuple[Int, Int, Int]:
    """The bits from "trump" to "voids", those from "alive" to "dogs_life", and "tricks"."""
    players = state[game + at.NUM_PLAYERS]
    voids = state[game + at.VOIDS]
    tricks = state[game + at.TRICKS]
    later = players - seat  # seats before the observer move up by this many, and the rest down
    voids = voids >> 4 * seat | (voids & (1 << 4 * seat) - 1) << 4 * later
    tricks = tricks >> 8 * seat | (tricks & (1 << 8 * seat) - 1) << 8 * later
    suits = (1 << state[game + at.TRUMP] & 15) | (1 << state[game + at.LED] & 15) << 4 | voids << 8
    seats = (
        state[game + at.ALIVE]
        | state[game + at.WAITING] << 7
        | 1 << state[game + at.LEADER] + 14
        | (1 << state[game + at.WINNING] & 127) << 21
        | (1 << state[game + at.CALLER] & 127) << 28
        | 1 << state[game + at.OPENER] + 35
        | state[game + at.DOGS] << 42
    )
    earlier = seats & (EVERY_SET << seat) - EVERY_SET  # all seven sets rotate at once
    seats = (seats ^ earlier) >> seat | earlier << later | state[game + at.LIFE_LEFT] << 49
    return suits, seats, tricks


def _legal_for(state: Buffer, game: int, seat: int) -> Int:
    return state[game + at.LEGAL] if state[game + at.TURN] == seat else 0


def encode_one(state: Buffer, game: int, seat: int, seen: Buffer, raw: Buffer) -> None:
    """As `encode_with_mask`, by way of one long integer."""
    players = state[game + at.NUM_PLAYERS]
    suits, seats, tricks = small_fields(state, game, seat)
    bits = _legal_for(state, game, seat) << FEATURES
    bits |= seats << SEATS_AT | suits << SUITS_AT
    bits |= state[game + at.TRICK] << 2 * DECK | state[game + at.TURNED_UP] << DECK
    bits |= state[game + at.HAND + seat]
    for step in range(players):
        bits |= state[game + at.PLAYED + (seat + step) % players] << PLAYED_AT + DECK * step
    packed = np.frombuffer(bits.to_bytes(FEATURES // 8 + 8, "little"), np.uint8)
    unpacked = np.unpackbits(packed, bitorder="little")
    seen[:] = unpacked[:FEATURES]
    raw[:64] = unpacked[FEATURES:]
    counts = state[game + at.HAND_SIZE], round_number(state, game), players
    seen[COUNTS_AT:] = *tricks.to_bytes(MAX_SEATS, "little"), *counts


def encode_many(rows: NDArray[np.int64], seat: NDArray[np.int64]) -> NDArray[np.int8]:
    """(games, FEATURES) in NumPy: pack all the sets end to end, and unpack them once."""
    state = rows.reshape(-1)
    game = np.arange(0, rows.size, at.WIDTH)
    columns = rows.T  # as a state whose `game` is 0, it gives whole columns without a gather
    players = int(rows[0, at.NUM_PLAYERS])
    suits, seats, tricks = small_fields(columns, 0, seat)
    sets = [
        (0, state[at.HAND :].take(game + seat)),
        (DECK, columns[at.TURNED_UP].copy()),
        (2 * DECK, columns[at.TRICK].copy()),
        (SUITS_AT, suits),
        (SEATS_AT, seats),
    ]
    around = np.arange(2 * players) % players
    for step in range(players):
        played = state[at.PLAYED :].take(game + around[step:].take(seat))
        sets.append((PLAYED_AT + DECK * step, played))

    packed = np.zeros((-(-FEATURES // 64), len(rows)), np.int64)
    for start, bits in sets:
        word, shift = divmod(start, 64)
        packed[word] |= bits << shift
        if shift + DECK > 64:
            packed[word + 1] |= bits >> 64 - shift
    raw = np.ascontiguousarray(packed.T).view(np.uint8)
    out = np.unpackbits(raw, axis=1, count=FEATURES, bitorder="little").view(np.int8)
    counts = out[:, COUNTS_AT:].view([("tricks", np.int64), ("rest", np.int16)])[:, 0]
    counts["tricks"] = tricks | columns[at.HAND_SIZE] << 56
    counts["rest"] = round_number(columns, 0) | players << 8
    return out


def encode_row(state: Buffer, game: int, i: int, seats: Buffer, out: Buffer) -> None:
    """The kernel for Numba. With no `seats`, the observers are those on turn."""
    seat = state[game + at.TURN] if len(seats) == 0 else seats[i]
    _encode(state, game, seat, onward(out, i * FEATURES))


def encode_with_mask(state: Buffer, game: int, seat: int, seen: Buffer, raw: Buffer) -> None:
    """Fill `seen` (FEATURES,) with a seat's observation, and the start of `raw` with its mask.

    `raw` has FEATURES bytes, so that the observation can be put together there first.
    """
    _encode(state, game, seat, onward(raw, 0))
    for feature in range(FEATURES):
        seen[feature] = raw[feature]
    legal = _legal_for(state, game, seat)
    spread(raw, 0, legal)
    raw[KNOCK] = legal >> KNOCK


def _encode(state: Buffer, game: int, seat: int, out: Buffer) -> None:
    """Each `spread` overwrites the excess of the one before it."""
    players = state[game + at.NUM_PLAYERS]
    size = state[game + at.HAND_SIZE]
    spread(out, 0, state[game + at.HAND + seat])
    spread(out, DECK, state[game + at.TURNED_UP])
    spread(out, 2 * DECK, state[game + at.TRICK])
    other = seat
    for step in range(MAX_SEATS):
        if step < players:
            spread(out, PLAYED_AT + DECK * step, state[game + at.PLAYED + other])
            other = first_from((1 << players) - 1, other + 1)
        else:
            spread(out, PLAYED_AT + DECK * step, 0)
    suits, seat_sets, tricks = small_fields(state, game, seat)
    number = round_number(state, game)
    spread(out, SUITS_AT, suits)
    spread(out, SEATS_AT, seat_sets)
    split(out, COUNTS_AT, tricks | size << 8 * MAX_SEATS)
    out[ROUND_AT + 1] = number
    out[ROUND_AT + 2] = players


def observe(
    backend: Backend,
    rows: Rows,
    seats: NDArray[np.int64],
    dtype: DTypeLike | None,
    out: NDArray[Any] | None = None,
) -> NDArray[Any]:
    shape = (len(rows), FEATURES)
    dtype = None if dtype is None else number_type("dtype", dtype)
    if out is None:
        if dtype is None or dtype == np.int8:
            return _as_bytes(backend, rows, seats, None)
        out = np.empty(shape, dtype)
    elif not isinstance(out, np.ndarray) or out.shape != shape or not out.flags.writeable:
        raise ValueError(f"out must be a writable NumPy array of shape {shape}")
    elif dtype is not None and out.dtype != dtype:
        raise ValueError(f"out holds {out.dtype}, but dtype asks for {dtype}")
    if out.dtype.kind not in "iuf":
        raise ValueError(f"observations need an integer or float dtype, not {out.dtype}")

    if out.dtype == np.int8 and out.flags.c_contiguous:
        return _as_bytes(backend, rows, seats, out)
    for chunk in chunks(len(rows)):
        out[chunk] = _as_bytes(backend, rows[chunk], seats[chunk], None)
    return out


def full_state(seen: NDArray[Any], rows: Rows) -> NDArray[np.float32]:
    """What seat 0 has `seen` (games, FEATURES), then every hand, and then the seat on turn."""
    hands = unpack(rows[:, at.HAND : at.HAND + MAX_SEATS], DECK).reshape(-1, MAX_SEATS * DECK)
    on_turn = np.where(is_over(rows.T, 0), 0, 1 << rows[:, at.TURN])
    return np.concatenate([seen, hands, unpack(on_turn, MAX_SEATS)], axis=1, dtype=np.float32)


def _as_bytes(backend: Backend, rows: Rows, seats: NDArray[np.int64], out: Bytes | None) -> Bytes:
    if backend.name == "numba":
        out = np.empty((len(rows), FEATURES), np.int8) if out is None else out
        backend.run(encode_row, rows, seats, out)
        return out
    seats = rows[:, at.TURN].copy() if len(seats) == 0 else seats
    if out is None and 0 < len(rows) <= CHUNK:
        return encode_many(rows, seats)
    out = np.empty((len(rows), FEATURES), np.int8) if out is None else out
    for chunk in chunks(len(rows)):
        out[chunk] = encode_many(rows[chunk], seats[chunk])
    return out
