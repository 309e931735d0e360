"""The `clues` encoding, and after each of its parts the odds that a reading of the hands gives."""

from typing import NamedTuple

import numpy as np

from ..core import (
    KNOCK,
    NO_SUIT,
    RANKS,
    SUITS,
    Buffer,
    Float,
    Log,
    Rows,
    copy_into,
    count,
    float_scratch,
    has,
    highest,
    lowest,
    onward,
    run_per_game,
    scratch,
    suit_cards,
    suit_of,
)
from ..core import layout as at
from . import clues
from .base import blank, columns
from .clues import Clues, describe_with_clues
from .features import Knowledge, knowledge_of
from .hand_reading import BY_SEAT, BY_SUIT, ROOM, load_reader, read_hands

TABLE = columns("read_winners read_best_card_holds")
SUIT = columns("""
    read_void read_two read_three read_four read_height read_ruff
    first_read_wins first_stops second_stops
""")
RIVAL = columns("read_void_in_trumps read_trumps read_void_in_led")
CARD = columns("read_takes_trick read_wins_if_led stops kept_read_wins kept_stops")

RIVALS = 3  # with more, reading them all would take long, and tell little

# The situation goes on with the table, each suit and each rival.
TABLE_AT = clues.SITUATION
SUITS_AT = TABLE_AT + len(TABLE)
RIVALS_AT = SUITS_AT + SUITS * len(SUIT)
SITUATION = RIVALS_AT + RIVALS * len(RIVAL)

# A move goes on with its card and its suit.
CARD_AT = clues.MOVE
OWN_SUIT_AT = CARD_AT + len(CARD)
MOVE = OWN_SUIT_AT + len(SUIT)

VOID = 0  # in a suit's chances
TWO, THREE, FOUR = range(RANKS + 1, BY_SUIT)


class Tells(Clues):
    version = "tells/1"
    situation = SITUATION
    move = MOVE

    def _fill(self, rows: Rows, log: Log, seats: Buffer, slots: int, out: Buffer) -> None:
        room = (np.empty(size, kind) for size, kind in ROOM)
        run_per_game(_encode_row, rows, log, seats, slots, out, load_reader(), *room)


ENCODING = Tells()


class Odds(NamedTuple):
    by_seat: Buffer  # each rival's chances, from `read_hands`
    wins_if_led: Buffer  # by card of the hand
    stops: Buffer  # by card of the hand: the rivals' share who hold the suit, but nothing higher


def _encode_row(
    state: Buffer,
    game: int,
    i: int,
    log: Buffer,
    seats: Buffer,
    slots: int,
    observations: Buffer,
    reader: Buffer,
    tokens: Buffer,
    sums: Buffer,
    chances: Buffer,
) -> None:
    out = blank(observations, i, SITUATION + slots * (MOVE + 1))
    known = knowledge_of(state, game, seats[i], scratch())
    describe_with_clues(known, i, log, out, SITUATION, MOVE, slots)
    if known.row[at.TRUMP] == NO_SUIT or count(known.rivals) > RIVALS:
        return

    read_hands(known, i, log, onward(reader, 0), onward(tokens, 0), onward(sums, 0), chances)
    odds = Odds(onward(chances, 0), float_scratch(), float_scratch())
    _describe_hand(known, odds, out)
    for n in range(count(known.rivals)):
        _describe_rival(known, odds, known.clockwise[n], onward(out, RIVALS_AT + n * len(RIVAL)))
    for suit in range(SUITS):
        _describe_suit(known, odds, suit, _block_of(known, suit, out))

    legal = known.legal & ~(1 << KNOCK)
    move = onward(out, SITUATION)
    while legal:
        card = lowest(legal)
        legal &= legal - 1
        _describe_card(known, odds, card, onward(move, CARD_AT))
        copy_into(onward(move, OWN_SUIT_AT), _block_of(known, suit_of(card), out), len(SUIT))
        move = onward(move, MOVE)


def _block_of(known: Knowledge, suit: int, situation: Buffer) -> Buffer:
    return onward(situation, SUITS_AT + known.places[suit] * len(SUIT))


def _chances(odds: Odds, seat: int, suit: int) -> Buffer:
    return onward(odds.by_seat, seat * BY_SEAT + suit * BY_SUIT)


def _none_higher(odds: Odds, seat: int, card: int) -> Float:
    suit = suit_of(card)
    return _chances(odds, seat, suit)[card - RANKS * suit + 1]


def _holds_up(known: Knowledge, odds: Odds, card: int, led: int, seats: int) -> Float:
    """The chance that none of `seats` can beat the best card of a trick. Suits count as apart."""
    trump = known.row[at.TRUMP]
    chance = 1.0
    while seats:
        seat = lowest(seats)
        seats &= seats - 1
        void = _chances(odds, seat, led)[VOID]
        if suit_of(card) != led:
            chance *= 1 - void * (1 - _none_higher(odds, seat, card))
        elif led == trump:
            chance *= _none_higher(odds, seat, card)
        else:
            chance *= _none_higher(odds, seat, card) - _ruffs(known, odds, seat, led)
    return chance


def _ruffs(known: Knowledge, odds: Odds, seat: int, suit: int) -> Float:
    """The chance that a rival is void in a plain suit and holds a trump."""
    void = _chances(odds, seat, suit)[VOID]
    has_trumps = 1 - _chances(odds, seat, known.row[at.TRUMP])[VOID]
    return min(void, has_trumps) if known.held[seat] == 1 else void * has_trumps


def _describe_hand(known: Knowledge, odds: Odds, situation: Buffer) -> None:
    """From the lowest card up, so that each suit's block keeps its two highest."""
    table = onward(situation, TABLE_AT)
    hand = known.hand
    winners = 0.0
    while hand:
        card = lowest(hand)
        hand &= hand - 1
        suit = suit_of(card)
        stops = 0.0
        for n in range(count(known.rivals)):
            seat = known.clockwise[n]
            stops += _none_higher(odds, seat, card) - _chances(odds, seat, suit)[VOID]
        odds.stops[card] = stops / max(count(known.rivals), 1)
        odds.wins_if_led[card] = _holds_up(known, odds, card, suit, known.rivals)
        winners += odds.wins_if_led[card]
        out = _block_of(known, suit, situation)
        out[SUIT.first_read_wins] = odds.wins_if_led[card]
        out[SUIT.second_stops] = out[SUIT.first_stops]
        out[SUIT.first_stops] = odds.stops[card]
    table[TABLE.read_winners] = winners / 2

    row = known.row
    if row[at.TRICK]:
        trumps = row[at.TRICK] & suit_cards(row[at.TRUMP])
        best = highest(trumps if trumps else row[at.TRICK] & suit_cards(row[at.LED]))
        table[TABLE.read_best_card_holds] = _holds_up(known, odds, best, row[at.LED], known.behind)


def _describe_rival(known: Knowledge, odds: Odds, seat: int, out: Buffer) -> None:
    trumps = _chances(odds, seat, known.row[at.TRUMP])
    out[RIVAL.read_void_in_trumps] = trumps[VOID]
    out[RIVAL.read_trumps] = (1 - trumps[VOID] + trumps[TWO] + trumps[THREE] + trumps[FOUR]) / 2
    if known.row[at.TRICK]:
        out[RIVAL.read_void_in_led] = _chances(odds, seat, known.row[at.LED])[VOID]


def _describe_suit(known: Knowledge, odds: Odds, suit: int, out: Buffer) -> None:
    """Each is the mean over the rivals."""
    void = two = three = four = height = ruff = 0.0
    for n in range(count(known.rivals)):
        seat = known.clockwise[n]
        chances = _chances(odds, seat, suit)
        void += chances[VOID]
        two += chances[TWO]
        three += chances[THREE]
        four += chances[FOUR]
        for rank in range(RANKS):
            height += 1 - chances[rank]
        if suit != known.row[at.TRUMP]:
            ruff += _ruffs(known, odds, seat, suit)
    share = 1 / max(count(known.rivals), 1)
    out[SUIT.read_void] = void * share
    out[SUIT.read_two] = two * share
    out[SUIT.read_three] = three * share
    out[SUIT.read_four] = four * share
    out[SUIT.read_height] = height * share / RANKS
    out[SUIT.read_ruff] = ruff * share


def _describe_card(known: Knowledge, odds: Odds, card: int, out: Buffer) -> None:
    row = known.row
    if has(row[at.BEATERS], card):
        led = row[at.LED] if row[at.TRICK] else suit_of(card)
        out[CARD.read_takes_trick] = 2 * _holds_up(known, odds, card, led, known.behind)
    out[CARD.read_wins_if_led] = 2 * odds.wins_if_led[card]
    out[CARD.stops] = 2 * odds.stops[card]
    rest = known.hand & suit_cards(suit_of(card)) ^ 1 << card
    if rest:
        out[CARD.kept_read_wins] = 2 * odds.wins_if_led[highest(rest)]
        out[CARD.kept_stops] = 2 * odds.stops[highest(rest)]
