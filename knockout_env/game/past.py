"""A seat's earlier turns, played again from what it knows now.

Every card of an earlier round was played, so the log gives the seat's earlier hands. The others are
handed each card just as they play it.
"""

import numpy as np
from numpy.typing import NDArray

from ..core import (
    CALL,
    KNOCK,
    NO_SUIT,
    NOBODY,
    RANKS,
    Buffer,
    Int,
    Log,
    RoundSetting,
    Rows,
    action_of,
    byte_of,
    end_round,
    give_call,
    has,
    lowest,
    move,
    open_round,
    round_begins_at,
    round_number,
    run_per_game,
    scratch,
    seat_of,
    set_up_round,
    setting_of,
)
from ..core import layout as at


def origin_of(setting: RoundSetting, trump: int) -> int:
    """The ORIGIN of a game that begins from a position: a byte for each fact."""
    return int.from_bytes(bytes([*setting, trump]), "little")


def earlier_turns(rows: Rows, log: Log, seats: NDArray[np.int64]) -> tuple[Rows, NDArray[np.int64]]:
    """The concealed rows at each seat's earlier turns, oldest first, and the game of each."""
    made = np.arange(log.shape[1]) < rows[:, [at.MOVES]]
    room = np.count_nonzero(made & (seat_of(log) == seats[:, None]), axis=1)
    games = np.repeat(np.arange(len(rows)), room)
    firsts = room.cumsum() - room
    turns = np.empty((len(games), at.WIDTH), np.int64)
    found = np.empty(len(rows), np.int64)
    run_per_game(_recall, rows, log, seats, firsts, turns.reshape(-1), found)
    if (found == room).all():
        return turns, games
    kept = np.arange(len(games)) - firsts[games] < found[games]
    return turns[kept], games[kept]


def _recall(
    state: Buffer,
    game: int,
    i: int,
    log: Buffer,
    seats: Buffer,
    firsts: Buffer,
    turns: Buffer,
    found: Buffer,
) -> None:
    """Where the log does not lead from the game's start to here, this round alone may still do."""
    setting, trump = _start_of(state, game, i, log)
    first = 0
    place = firsts[i] * at.WIDTH
    for _ in range(2):
        written = _replay(state, game, i, log, first, setting, trump, seats[i], turns, place)
        found[i] = max(written, 0)
        if written >= 0:
            return
        first = round_begins_at(state, game, i, log)
        trump = state[game + at.TRUMP]
        setting = setting_of(state, game)


def _start_of(state: Buffer, game: int, i: int, log: Buffer) -> tuple[RoundSetting, Int]:
    """The game's first round, and its trumps."""
    origin = state[game + at.ORIGIN]
    if origin:
        setting = RoundSetting(
            byte_of(origin, 0),
            byte_of(origin, 1),
            byte_of(origin, 2),
            byte_of(origin, 3),
            byte_of(origin, 4),
            byte_of(origin, 5),
        )
        return setting, byte_of(origin, 6)
    size = state[game + at.FIRST_HAND_SIZE]
    everyone = (1 << state[game + at.NUM_PLAYERS]) - 1
    opener = seat_of(log[i, 0])
    turned_up = state[game + at.FIRST_TURNED_UP]
    trump = lowest(turned_up) // RANKS if turned_up else NO_SUIT
    return RoundSetting(size, everyone, NOBODY, opener, 0, state[game + at.DOGS_LIFE]), trump


def _replay(
    state: Buffer,
    game: int,
    i: int,
    log: Buffer,
    first: int,
    setting: RoundSetting,
    trump: int,
    seat: int,
    turns: Buffer,
    place: int,
) -> Int:
    """Write the seat's turns from move `first` on. Returns how many, or -1 if they do not fit."""
    row = scratch()
    moves = state[game + at.MOVES]
    written = 0
    if first == moves:
        return 0
    for column in range(at.WIDTH):
        row[column] = state[game + column]
    row[at.HAND_SIZE] = setting.hand_size
    for other in range(row[at.NUM_PLAYERS]):
        if byte_of(row[at.OUT_IN], other) >= round_number(row, 0):
            row[at.OUT_IN] &= ~(0xFF << 8 * other)
    turned_up = row[at.FIRST_TURNED_UP] if round_number(row, 0) == 1 else 0
    row[at.HAND + seat] = _hand(state, game, i, log, first, setting.hand_size, seat)
    set_up_round(row, 0, setting, turned_up, NO_SUIT if _is_call(log[i, first]) else trump)

    for made in range(first, moves):
        mover = seat_of(log[i, made])
        action = action_of(log[i, made])
        if row[at.TRICKS_LEFT] == 0:
            if not end_round(row, 0) or not has(row[at.ALIVE], mover):
                return -1
            give_call(row, 0, mover)
            row[at.HAND + seat] = _hand(state, game, i, log, made, row[at.HAND_SIZE], seat)
            open_round(row, 0, 0)
        if mover != row[at.TURN] or _is_call(action) != (row[at.TRUMP] == NO_SUIT):
            return -1
        if mover == seat:
            row[at.MOVES] = made
            for column in range(at.WIDTH):
                turns[place + written * at.WIDTH + column] = row[column]
            written += 1
        elif action < CALL:
            row[at.HAND + mover] = 1 << action
        move(row, 0, action)
    uncalled = state[game + at.TRUMP] == NO_SUIT
    size = row[at.HAND_SIZE] - 1 if uncalled else row[at.HAND_SIZE]
    arrived = size == state[game + at.HAND_SIZE]
    return written if arrived and (uncalled or row[at.TRICKS] == state[game + at.TRICKS]) else -1


def _hand(state: Buffer, game: int, i: int, log: Buffer, first: int, size: int, seat: int) -> Int:
    """What the seat was dealt in the round of this size, which begins at move `first`."""
    hand = state[game + at.HAND + seat] if size == state[game + at.HAND_SIZE] else 0
    for made in range(first, state[game + at.MOVES]):
        if made > first and _is_call(log[i, made]):
            break
        if seat_of(log[i, made]) == seat and action_of(log[i, made]) < CALL:
            hand |= 1 << action_of(log[i, made])
    return hand


def _is_call(entry: Int) -> bool:
    return bool(CALL <= action_of(entry) < KNOCK)
