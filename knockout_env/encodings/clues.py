"""The `moves` encoding, and after each of its parts what the order of play suggests.

A rival who loses a trick mostly throws its lowest card, and would have won if it could. Such cards
are *doubtful* in its hand, and the odds here are worked out as if it had none of them.
"""

import numpy as np
from numpy.typing import NDArray

from ..core import (
    ALL_CARDS,
    CALL,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    SUITS,
    Backend,
    Buffer,
    Cards,
    Float,
    Log,
    Rows,
    Seats,
    action_of,
    cards_held,
    cards_that_beat,
    chance_of_none,
    chance_to_hold_up,
    chance_unbeaten,
    count,
    first_from,
    float_scratch,
    has,
    higher_cards,
    highest,
    look_ahead,
    lowest,
    onward,
    pool_of,
    rivals_of,
    round_begins_at,
    run_per_game,
    scratch,
    seat_of,
    select,
    suit_cards,
    suit_of,
    unseen_cards,
)
from ..core import layout as at
from . import moves
from .base import Observations, Part, Table, blank
from .moves import RIVALS, Moves, describe, order_suits, seen_from, slots_for

TABLE, SUIT, RIVAL, CARD = 3, 10, 2, 6  # how many more numbers describe each
TABLE_AT = moves.SITUATION
SUITS_AT = TABLE_AT + TABLE
RIVALS_AT = SUITS_AT + SUITS * SUIT
SITUATION = RIVALS_AT + RIVALS * RIVAL
CARD_AT = moves.MOVE
MOVE = CARD_AT + CARD + SUIT

POOL, HELD, LEADS, DISCARDS = range(0, 4 * MAX_SEATS, MAX_SEATS)  # + seat, in the notes


class Clues(Moves):
    version = "clues/1"
    parts = (
        Part(
            "situation",
            str(SITUATION),
            f"As in `moves`, and then the hand's likely winners ({TABLE}), who led or "
            f"threw each suit ({SUITS} of {SUIT}), and each rival's likely trumps and voids "
            f"({RIVALS} of {RIVAL})",
        ),
        Part(
            "moves",
            f"slots, {MOVE}",
            f"As in `moves`, and then the card's chances now and later ({CARD}), "
            f"and its suit ({SUIT})",
        ),
        Moves.parts[-1],
    )
    situation, move = SITUATION, MOVE

    def encode_rows(
        self, rules: Table, backend: Backend, rows: Rows, log: Log, seats: NDArray[np.int64]
    ) -> Observations:
        slots = slots_for(rules)
        out = np.empty((len(rows), SITUATION + slots * (MOVE + 1)), np.float32)
        run_per_game(_encode_row, rows, log, seats, slots, out.reshape(-1))
        return out


ENCODING = Clues()


def _encode_row(
    state: Buffer, game: int, i: int, log: Buffer, seats: Buffer, slots: int, observations: Buffer
) -> None:
    known, notes, places, if_led = scratch(), scratch(), scratch(), float_scratch()
    out = blank(observations, i, SITUATION + slots * (MOVE + 1))
    look_ahead(state, i, log)
    seen_from(state, game, seats[i], known)
    describe(known, 0, out, SITUATION, MOVE, slots)
    unseen = unseen_cards(known, 0)
    _read_play(known, i, log, unseen, notes)
    _describe_table(known, notes, if_led, out)
    order_suits(known, 0, unseen, places)
    for suit in range(SUITS):
        of_suit = onward(out, SUITS_AT + places[suit] * SUIT)
        _describe_suit(known, notes, if_led, unseen, suit, of_suit)

    legal = known[at.LEGAL] & ~(1 << KNOCK)
    for slot in range(count(legal)):
        action, move = lowest(legal), onward(out, SITUATION + slot * MOVE + CARD_AT)
        legal &= legal - 1
        if action < CALL:
            _describe_card(known, notes, if_led, unseen, action, move)
        suit = suit_of(action) if action < CALL else action - CALL
        for n in range(SUIT):
            move[CARD + n] = out[SUITS_AT + places[suit] * SUIT + n]


def _read_play(known: Buffer, i: int, log: Buffer, unseen: Cards, notes: Buffer) -> None:
    """Note each seat's likely cards, how many it holds, and what it has led and thrown away."""
    doubtful, trump = scratch(), known[at.TRUMP]
    for seat in range(MAX_SEATS):
        doubtful[seat], notes[LEADS + seat], notes[DISCARDS + seat] = 0, 0, 0
    acted, led, beaters = 0, NO_SUIT, ALL_CARDS
    for n in range(round_begins_at(known, 0, i, log), known[at.MOVES]):
        seat, card = seat_of(log[i, n]), action_of(log[i, n])
        if has(acted, seat):  # nobody acts twice in a trick
            acted, led, beaters = 0, NO_SUIT, ALL_CARDS
        acted |= (card < CALL or card == KNOCK) << seat
        if card >= CALL:
            continue
        suit, wins = suit_of(card), has(beaters, card) == 1
        lower, leads = suit_cards(suit) & (1 << card) - 1, led == NO_SUIT
        led = select(leads, suit, led)
        follows, is_last = suit == led, acted == known[at.ALIVE]
        notes[LEADS + seat] |= leads << card
        notes[DISCARDS + seat] |= (suit != led) * (1 - wins) << card
        if_losing = lower | beaters & suit_cards(select(follows, led, trump))
        if_winning = (lower & beaters) * ((suit != led) | is_last)
        doubtful[seat] |= select(leads, 0, select(wins, if_winning, if_losing))
        beaters = select(wins, cards_that_beat(card, trump), beaters)

    for seat in range(known[at.NUM_PLAYERS]):
        pool, held = pool_of(known, 0, unseen, seat), cards_held(known, 0, seat)
        likely = pool & ~doubtful[seat]
        notes[POOL + seat], notes[HELD + seat] = likely if count(likely) >= held else pool, held


def _holds_up(notes: Buffer, beaters: Cards, led: int, seats: Seats) -> Float:
    chance = 1.0
    while seats:
        seat = lowest(seats)
        seats &= seats - 1
        chance *= chance_unbeaten(beaters, led, notes[POOL + seat], notes[HELD + seat])
    return chance


def _likely_length(notes: Buffer, seat: int, suit: int) -> Float:
    pool = notes[POOL + seat]
    return notes[HELD + seat] * count(pool & suit_cards(suit)) / max(count(pool), 1)


def _describe_table(known: Buffer, notes: Buffer, if_led: Buffer, out: Buffer) -> None:
    """It also notes in `if_led` the chance that each card of the hand would win, if it were led."""
    hand, rivals = known[at.HAND + known[at.TURN]], rivals_of(known, 0)
    total, best = 0.0, 0.0
    while hand:
        card = lowest(hand)
        beaters = cards_that_beat(card, known[at.TRUMP])
        chance = if_led[card] = _holds_up(notes, beaters, suit_of(card), rivals)
        hand, total, best = hand & hand - 1, total + chance, max(best, chance)
    out[TABLE_AT], out[TABLE_AT + 1] = total / 2, best
    if known[at.TRICK]:
        behind = known[at.WAITING] & rivals
        out[TABLE_AT + 2] = _holds_up(notes, known[at.BEATERS], known[at.LED], behind)

    seat = known[at.TURN]
    for n in range(count(rivals)):
        seat, place = first_from(rivals, seat + 1), RIVALS_AT + n * RIVAL
        out[place] = _likely_length(notes, seat, known[at.TRUMP]) / 2
        if known[at.TRICK]:
            following = suit_cards(known[at.LED])
            out[place + 1] = chance_of_none(following, notes[POOL + seat], notes[HELD + seat])


def _describe_suit(
    known: Buffer, notes: Buffer, if_led: Buffer, unseen: Cards, suit: int, out: Buffer
) -> None:
    me, rivals, cards, leads = known[at.TURN], rivals_of(known, 0), suit_cards(suit), 0
    out[0] = count(known[at.PLAYED + me] & cards) / 2
    seats, share = rivals, 1 / max(count(rivals), 1)
    while seats:
        seat = lowest(seats)
        seats &= seats - 1
        played = count(known[at.PLAYED + seat] & cards)
        leads |= notes[LEADS + seat] & cards
        out[1] += share * played / 2
        out[2] += (seat == known[at.CALLER]) * played / 2
        out[3] += share * (notes[LEADS + seat] & cards != 0)
        out[4] += share * (notes[DISCARDS + seat] & cards != 0)
        out[5] += share * _likely_length(notes, seat, suit) / 2
        out[6] += share * chance_of_none(cards, notes[POOL + seat], notes[HELD + seat])
    if leads:
        out[7] = count(unseen & higher_cards(highest(leads))) / 5
        out[8] = leads & known[at.TRICK] != 0
    if known[at.HAND + me] & cards:
        out[9] = if_led[highest(known[at.HAND + me] & cards)]


def _describe_card(
    known: Buffer, notes: Buffer, if_led: Buffer, unseen: Cards, card: int, out: Buffer
) -> None:
    suit, rivals = suit_of(card), rivals_of(known, 0)
    beaters = cards_that_beat(card, known[at.TRUMP])
    if has(known[at.BEATERS], card):
        led = known[at.LED] if known[at.TRICK] else suit
        out[0] = 2 * _holds_up(notes, beaters, led, known[at.WAITING] & rivals)
    out[1] = 2 * if_led[card]
    out[2] = 2 * chance_to_hold_up(known, 0, unseen, beaters, suit, rivals)

    rest = known[at.HAND + known[at.TURN]] & suit_cards(suit) ^ 1 << card
    above, below = rest & higher_cards(card), rest & (1 << card) - 1
    if rest:
        out[3] = 2 * if_led[highest(rest)]
    if above:
        out[4] = 1 / (1 + count(unseen & higher_cards(card) & ~higher_cards(lowest(above))))
    if below:
        out[5] = 1 / (1 + count(unseen & higher_cards(highest(below)) & ~higher_cards(card)))
