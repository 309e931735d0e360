"""The `moves` encoding, and after each of its parts what the order of play suggests.

A rival who loses a trick mostly throws its lowest card, and would have won if it could. Such cards
are *doubtful* in its hand, and the odds here are worked out as if it had none of them.
"""

from typing import NamedTuple

from ..core import (
    CALL,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    SUITS,
    Buffer,
    Cards,
    Float,
    Log,
    Rows,
    action_of,
    cards_that_beat,
    chance_of_none,
    copy_into,
    count,
    float_scratch,
    has,
    higher_cards,
    highest,
    lowest,
    only_if,
    onward,
    prefetch,
    round_begins_at,
    run_per_game,
    scratch,
    seat_of,
    select,
    suit_cards,
    suit_of,
)
from ..core import layout as at
from . import moves
from .base import blank, columns
from .features import (
    Knowledge,
    best_card_holds,
    knowledge_of,
    ratio,
    share_of_rivals,
    takes_trick,
    wins_if_led,
)
from .moves import RIVALS, Moves, describe, suit_in

TABLE = columns("likely_winners best_likely_winner best_card_likely_holds")
SUIT = columns("""
    own_played rivals_played caller_played rivals_led rivals_discarded likely_length likely_void
    unseen_above_lead rival_led_now first_likely_wins
""")
RIVAL = columns("likely_trumps likely_void_in_led")
CARD = columns("""
    likely_takes_trick likely_wins_if_led wins_if_led kept_likely_wins close_above close_below
""")

# The situation goes on with the table, each suit and each rival.
TABLE_AT = moves.SITUATION
SUITS_AT = TABLE_AT + len(TABLE)
RIVALS_AT = SUITS_AT + SUITS * len(SUIT)
SITUATION = RIVALS_AT + RIVALS * len(RIVAL)

# A move goes on with its card and its suit.
CARD_AT = moves.MOVE
OWN_SUIT_AT = CARD_AT + len(CARD)
MOVE = OWN_SUIT_AT + len(SUIT)

AHEAD = 2  # games


class Clues(Moves):
    version = "clues/1"
    situation = SITUATION
    move = MOVE

    def _fill(self, rows: Rows, log: Log, seats: Buffer, slots: int, out: Buffer) -> None:
        run_per_game(_encode_row, rows, log, seats, slots, out)


ENCODING = Clues()


class Reading(NamedTuple):
    """What this round's play suggests."""

    leads: Cards  # that the rivals have made
    suits_led: int  # four bits for each seat, as in VOIDS
    suits_discarded: int
    likely: Buffer  # by seat: the cards that a rival may hold, less the doubtful ones
    if_led: Buffer  # by card of the hand: the likely chance that it would win, if it were led


def _encode_row(
    state: Buffer, game: int, i: int, log: Buffer, seats: Buffer, slots: int, observations: Buffer
) -> None:
    out = blank(observations, i, SITUATION + slots * (MOVE + 1))
    prefetch(state, (i + AHEAD) * at.WIDTH, at.WIDTH)
    prefetch(log, (i + AHEAD) * log.shape[1], log.shape[1])
    known = knowledge_of(state, game, seats[i], scratch())
    describe_with_clues(known, i, log, out, SITUATION, MOVE, slots)


def describe_with_clues(
    known: Knowledge, i: int, log: Buffer, out: Buffer, moves_at: int, stride: int, slots: int
) -> None:
    """Fill one observation, whose moves start at `moves_at` and are `stride` apart."""
    describe(known, out, moves_at, stride, slots)
    read = _read_play(known, i, log, scratch(), float_scratch())
    _describe_hand(known, read, out)
    _describe_leads(known, read, out)
    for n in range(count(known.rivals)):
        _describe_rival(known, read, known.clockwise[n], onward(out, RIVALS_AT + n * len(RIVAL)))
    for suit in range(SUITS):
        _describe_suit(known, read, suit, _block_of(known, suit, out))

    legal = known.legal & ~(1 << KNOCK)
    move = onward(out, moves_at)
    while legal:
        action = lowest(legal)
        legal &= legal - 1
        if action < CALL:
            _describe_card(known, read, action, onward(move, CARD_AT))
        copy_into(onward(move, OWN_SUIT_AT), _block_of(known, suit_in(action), out), len(SUIT))
        move = onward(move, stride)


def _read_play(known: Knowledge, i: int, log: Buffer, likely: Buffer, if_led: Buffer) -> Reading:
    """`likely` and `if_led` are the caller's scratch. The second is left to `_describe_hand`."""
    row = known.row
    trump = row[at.TRUMP]
    doubtful = scratch()
    for seat in range(MAX_SEATS):
        doubtful[seat] = 0
    leads = suits_led = suits_discarded = acted = beaters = 0
    led = NO_SUIT
    for n in range(round_begins_at(row, 0, i, log), row[at.MOVES]):
        seat = seat_of(log[i, n])
        card = action_of(log[i, n])
        if CALL <= card < KNOCK:
            continue
        if has(acted, seat):  # nobody acts twice in a trick
            acted = 0
            led = NO_SUIT
        acted |= 1 << seat
        if card == KNOCK:
            continue
        suit = suit_of(card)
        if led == NO_SUIT:
            led = suit
            beaters = cards_that_beat(card, trump)
            leads |= only_if(has(known.rivals, seat), 1 << card)
            suits_led |= 1 << SUITS * seat + suit
            continue
        # A branch on any of these would often be mispredicted.
        wins = has(beaters, card) == 1
        off_suit = suit != led
        is_last = acted == row[at.ALIVE]
        lower = suit_cards(suit) & (1 << card) - 1
        if_winning = only_if(off_suit | is_last, lower & beaters)
        if_losing = lower | beaters & suit_cards(select(off_suit, trump, led))
        doubtful[seat] |= select(wins, if_winning, if_losing)
        suits_discarded |= only_if(off_suit & (wins == 0), 1 << SUITS * seat + suit)
        beaters = select(wins, cards_that_beat(card, trump), beaters)

    seats = known.rivals
    while seats:
        seat = lowest(seats)
        seats &= seats - 1
        cards = known.possible[seat] & ~doubtful[seat]
        likely[seat] = select(count(cards) >= known.held[seat], cards, known.possible[seat])
    return Reading(leads, suits_led, suits_discarded, likely, if_led)


def _block_of(known: Knowledge, suit: int, situation: Buffer) -> Buffer:
    return onward(situation, SUITS_AT + known.places[suit] * len(SUIT))


def _likely_length(known: Knowledge, read: Reading, seat: int, suit: int) -> Float:
    pool = read.likely[seat]
    return known.held[seat] * count(pool & suit_cards(suit)) / max(count(pool), 1)


def _likely_void(known: Knowledge, read: Reading, seat: int, suit: int) -> Float:
    return chance_of_none(suit_cards(suit), read.likely[seat], known.held[seat])


def _describe_hand(known: Knowledge, read: Reading, situation: Buffer) -> None:
    """From the lowest card up, so that each suit's block keeps its highest."""
    hand = known.hand
    total = best = 0.0
    while hand:
        card = lowest(hand)
        hand &= hand - 1
        chance = read.if_led[card] = wins_if_led(known, read.likely, card)
        _block_of(known, suit_of(card), situation)[SUIT.first_likely_wins] = chance
        total += chance
        best = max(best, chance)
    out = onward(situation, TABLE_AT)
    out[TABLE.likely_winners] = total / 2
    out[TABLE.best_likely_winner] = best
    if known.row[at.TRICK]:
        out[TABLE.best_card_likely_holds] = best_card_holds(known, read.likely)


def _describe_leads(known: Knowledge, read: Reading, situation: Buffer) -> None:
    """Likewise for the cards that the rivals have led."""
    leads = read.leads
    while leads:
        card = lowest(leads)
        leads &= leads - 1
        out = _block_of(known, suit_of(card), situation)
        out[SUIT.unseen_above_lead] = ratio(count(known.unseen & higher_cards(card)), 5)
        out[SUIT.rival_led_now] += has(known.row[at.TRICK], card)


def _describe_rival(known: Knowledge, read: Reading, seat: int, out: Buffer) -> None:
    out[RIVAL.likely_trumps] = _likely_length(known, read, seat, known.row[at.TRUMP]) / 2
    if known.row[at.TRICK]:
        out[RIVAL.likely_void_in_led] = _likely_void(known, read, seat, known.row[at.LED])


def _describe_suit(known: Knowledge, read: Reading, suit: int, out: Buffer) -> None:
    row = known.row
    cards = suit_cards(suit)
    out[SUIT.own_played] = ratio(count(row[at.PLAYED + known.seat] & cards), 2)
    if has(known.rivals, row[at.CALLER]):
        out[SUIT.caller_played] = ratio(count(row[at.PLAYED + row[at.CALLER]] & cards), 2)
    out[SUIT.rivals_led] = share_of_rivals(known, read.suits_led, suit)
    out[SUIT.rivals_discarded] = share_of_rivals(known, read.suits_discarded, suit)

    seats = known.rivals
    share = 1 / max(count(seats), 1)
    while seats:
        seat = lowest(seats)
        seats &= seats - 1
        out[SUIT.rivals_played] += share / 2 * count(row[at.PLAYED + seat] & cards)
        out[SUIT.likely_length] += share / 2 * _likely_length(known, read, seat, suit)
        out[SUIT.likely_void] += share * _likely_void(known, read, seat, suit)


def _describe_card(known: Knowledge, read: Reading, card: int, out: Buffer) -> None:
    out[CARD.likely_wins_if_led] = 2 * read.if_led[card]
    out[CARD.wins_if_led] = 2 * wins_if_led(known, known.possible, card)
    out[CARD.likely_takes_trick] = 2 * takes_trick(known, read.likely, card)

    rest = known.hand & suit_cards(suit_of(card)) ^ 1 << card
    if rest:
        out[CARD.kept_likely_wins] = 2 * read.if_led[highest(rest)]
        above = rest & higher_cards(card)
        below = rest ^ above
        if above:
            out[CARD.close_above] = _closeness(known, card, lowest(above))
        if below:
            out[CARD.close_below] = _closeness(known, highest(below), card)


def _closeness(known: Knowledge, low: int, high: int) -> Float:
    between = (1 << high) - (1 << low)
    return ratio(1, 1 + count(known.unseen & between))
