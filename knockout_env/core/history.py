"""The order of play. A log has a row for each game, and an entry for each move: who, and what.

Only a game's first MOVES entries count. The rest are left over from the game before it.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .bits import CALL, KNOCK, NO_SUIT
from .layout import MOVES, TRUMP, TURN
from .ops import Buffer, Int, store

Log: TypeAlias = NDArray[np.int16]  # (games, the longest game), C-contiguous


def longest_game(players: int, hand_size: int) -> int:
    """No game has more moves than this: a call for each round, and a turn each in every trick."""
    return hand_size + players * hand_size * (hand_size + 1) // 2


def entry(seat: Int, action: Int) -> Int:
    return seat << 8 | action


def seat_of(entry: Int) -> Int:
    return entry >> 8


def action_of(entry: Int) -> Int:
    return entry & 0xFF


def note_move(state: Buffer, game: Int, i: Int, log: Buffer, action: Int) -> None:
    """Log what the seat on turn is about to do."""
    made = state[game + MOVES]
    store(log, i, made, entry(state[game + TURN], action))
    state[game + MOVES] = made + 1


def round_begins_at(state: Buffer, game: int, i: int, log: Buffer) -> Int:
    """Where this round's moves start in the log: at its call, if that is there."""
    first = state[game + MOVES]
    while first > 0 and state[game + TRUMP] != NO_SUIT:
        first -= 1
        if CALL <= action_of(log[i, first]) < KNOCK:
            break
    return first
