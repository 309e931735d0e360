"""What the encodings of moves share: a seat's knowledge, worked out once, and its chances."""

from typing import Any, NamedTuple

import numpy as np

from ..core import (
    MAX_SEATS,
    ONE_SUIT,
    RANKS,
    SUITS,
    Buffer,
    Cards,
    Float,
    Int,
    Seats,
    cards_held,
    cards_not_shown,
    cards_that_beat,
    chance_unbeaten,
    count,
    has,
    lowest,
    onward,
    pool_of,
    scratch,
    suit_of,
)
from ..core import layout as at


class Knowledge(NamedTuple):
    row: Buffer  # only its public columns may be read
    seat: int
    legal: int  # none unless the seat is on turn
    hand: Cards
    unseen: Cards
    hidden: int  # how many of those are in the rivals' hands
    rivals: Seats
    behind: Seats  # the rivals yet to act in this trick
    rival_bits: int  # the lowest of each rival's four bits, in a word such as VOIDS
    clockwise: Buffer  # the rivals' seats, in playing order
    held: Buffer  # by seat: how many cards a rival holds
    possible: Buffer  # by seat: which cards they may be
    places: Buffer  # by suit: its place in the order of the suits


def knowledge_of(state: Buffer, game: int, seat: int, room: Buffer) -> Knowledge:
    """`room` is the caller's scratch, and the result points into it."""
    row = onward(state, game)
    legal = row[at.LEGAL] if seat == row[at.TURN] else 0
    hand = row[at.HAND + seat]
    unseen = cards_not_shown(row, 0) & ~hand
    rivals = row[at.ALIVE] & ~(1 << seat) & 0x7F

    clockwise = onward(room, 0)
    held = onward(room, MAX_SEATS)
    possible = onward(room, 2 * MAX_SEATS)
    hidden = rival_bits = n = 0
    ahead = (rivals | rivals << 8) >> seat & 0xFF  # counted from the seat
    while ahead:
        rival = seat + lowest(ahead) & 7
        ahead &= ahead - 1
        clockwise[n] = rival
        held[rival] = cards_held(row, 0, rival)
        possible[rival] = pool_of(row, 0, unseen, rival)
        hidden += held[rival]
        rival_bits |= 1 << SUITS * rival
        n += 1

    places = onward(room, 3 * MAX_SEATS)
    _order_suits(hand, unseen, row[at.TRUMP], places)
    behind = row[at.WAITING] & rivals
    return Knowledge(
        row, seat, legal, hand, unseen, hidden, rivals, behind, rival_bits,
        clockwise, held, possible, places,
    )  # fmt: skip


def _order_suits(hand: Cards, unseen: Cards, trump: int, places: Buffer) -> None:
    """Trumps come first, and then the other suits from the longest down."""
    keys = scratch()
    for suit in range(SUITS):
        own = hand >> RANKS * suit & ONE_SUIT
        out_there = unseen >> RANKS * suit & ONE_SUIT
        length = RANKS + 1 if suit == trump else count(own)
        keys[suit] = ((length << RANKS | own) << RANKS | out_there) << 2 | suit
    for suit in range(SUITS):
        place = 0
        for other in range(SUITS):
            place += keys[other] > keys[suit]
        places[suit] = place


def holds_up(known: Knowledge, pools: Buffer, beaters: Cards, led: int, seats: Seats) -> Float:
    """The chance that none of `seats` can play a beater, if each hand is drawn from its pool."""
    chance = 1.0
    while seats:
        seat = lowest(seats)
        seats &= seats - 1
        chance *= chance_unbeaten(beaters, led, pools[seat], known.held[seat])
    return chance


def best_card_holds(known: Knowledge, pools: Buffer) -> Float:
    """The chance that nobody behind can beat the cards on the table."""
    return holds_up(known, pools, known.row[at.BEATERS], known.row[at.LED], known.behind)


def takes_trick(known: Knowledge, pools: Buffer, card: int) -> Float:
    """The chance that a card, played now, takes the trick on the table."""
    if not has(known.row[at.BEATERS], card):
        return 0.0
    led = known.row[at.LED] if known.row[at.TRICK] else suit_of(card)
    return holds_up(known, pools, cards_that_beat(card, known.row[at.TRUMP]), led, known.behind)


def wins_if_led(known: Knowledge, pools: Buffer, card: int) -> Float:
    beaters = cards_that_beat(card, known.row[at.TRUMP])
    return holds_up(known, pools, beaters, suit_of(card), known.rivals)


_RATIOS = (np.arange(-16, 16) / np.arange(14).clip(1)[:, None]).astype(np.float32).reshape(-1)


def ratio(top: Int, bottom: Int) -> Float:
    """`top / max(bottom, 1)` for numbers within 13 of zero. A table is quicker than dividing."""
    return onward(_RATIOS, 32 * bottom)[16 + top]


def _summed_shares() -> Any:
    """Weights depend on how a sum rounds, so these are added up a share at a time."""
    sums = np.zeros((MAX_SEATS, 8), np.float32)
    shares = 1 / np.arange(MAX_SEATS).clip(1)
    for some in range(1, MAX_SEATS):
        sums[:, some] = sums[:, some - 1] + shares
    return sums


_SHARES = _summed_shares()


def share_of_rivals(known: Knowledge, flags: int, suit: int) -> Float:
    """How many of the rivals have this suit flagged in a word such as VOIDS, from 0 to 1."""
    return _SHARES[count(known.rivals), count(flags >> suit & known.rival_bits)]
