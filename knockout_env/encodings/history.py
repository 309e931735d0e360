"""The whole game as tokens, for a sequence model: what was turned up, each move in order, what
trumps are now, and then the observer's cards. The rest is padding, which is all zeros.
"""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from ..core import (
    CALL,
    DECK,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    RANKS,
    Backend,
    Buffer,
    Log,
    Rows,
    action_of,
    has,
    longest_game,
    lowest,
    onward,
    run_per_game,
    seat_of,
    suit_of,
)
from ..core import layout as at
from .base import Encoding, HasHandSize, Observations, blank, columns, hand_size_of

TURNED_UP, CARD, CALLED, KNOCKED, TRUMPS, HELD = range(1, 7)

# A token's numbers, each with its highest value. docs/encodings.md says what they mean.
COLUMNS = {
    "kind": HELD,
    "action": KNOCK,
    "seat": MAX_SEATS - 1,
    "rounds_ago": RANKS - 1,
    "trump": 1,
    "order": MAX_SEATS,
}
AT = columns(" ".join(COLUMNS))
TOKEN = len(COLUMNS)


class History(Encoding):
    version = "history/1"

    def space(self, rules: HasHandSize) -> Box:
        highs = np.array(list(COLUMNS.values()), np.int8)
        return Box(0, np.tile(highs, (_tokens(rules), 1)), dtype=np.int8)

    def split(self, observations: Any) -> dict[str, Any]:
        return {name: observations[..., column] for column, name in enumerate(COLUMNS)}

    def encode_rows(
        self, rules: HasHandSize, backend: Backend, rows: Rows, log: Log, seats: NDArray[np.int64]
    ) -> Observations:
        out = np.empty((len(rows), _tokens(rules), TOKEN), np.int8)
        run_per_game(_encode_row, rows, log, seats, _tokens(rules) * TOKEN, out.reshape(-1))
        return out


ENCODING = History()


def _tokens(rules: HasHandSize) -> int:
    """There is room for the largest table, so that one network serves them all."""
    players = min(MAX_SEATS, (DECK - 1) // hand_size_of(rules))
    return longest_game(players, hand_size_of(rules)) + hand_size_of(rules) + 2


def _encode_row(
    state: Buffer, game: int, i: int, log: Buffer, seats: Buffer, size: int, observations: Buffer
) -> None:
    out = blank(observations, i, size)
    me = seats[i]
    players = state[game + at.NUM_PLAYERS]
    moves = state[game + at.MOVES]
    now = state[game + at.TRUMP]
    ago = 1 if now == NO_SUIT and moves else 0  # each round but the first opens with a call
    for n in range(moves):
        ago += CALL <= action_of(log[i, n]) < KNOCK

    token = 0
    trump = now if ago == 0 else NO_SUIT
    if state[game + at.FIRST_TURNED_UP]:
        card = lowest(state[game + at.FIRST_TURNED_UP])
        trump = suit_of(card)
        _write(out, token, TURNED_UP, card, 0, ago, trump, 0)
        token += 1

    acted = order = 0  # the seats that have acted in this trick, and how many
    for n in range(moves):
        seat = seat_of(log[i, n])
        action = action_of(log[i, n])
        if CALL <= action < KNOCK:
            kind = CALLED
            trump = action - CALL
            ago -= 1
            acted = order = 0
        else:
            if has(acted, seat):  # nobody acts twice in a trick
                acted = order = 0
            kind = CARD if action < CALL else KNOCKED
            acted |= 1 << seat
            order += 1
        place = seat - me if seat >= me else seat - me + players
        _write(out, token, kind, action, place, ago, trump, order)
        token += 1

    if now != NO_SUIT:
        _write(out, token, TRUMPS, CALL + now, 0, 0, now, 0)
        token += 1
    hand = state[game + at.HAND + me]
    while hand:
        _write(out, token, HELD, lowest(hand), 0, 0, now, 0)
        token += 1
        hand &= hand - 1


def _write(
    tokens: Buffer,
    token: int,
    kind: int,
    action: int,
    seat: int,
    ago: int,
    trump: int,
    order: int,
) -> None:
    out = onward(tokens, token * TOKEN)
    out[AT.kind] = kind
    out[AT.action] = action
    out[AT.seat] = seat
    out[AT.rounds_ago] = ago
    out[AT.trump] = action < CALL and suit_of(action) == trump
    out[AT.order] = order
