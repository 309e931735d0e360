"""Numbers for the situation, and numbers for each legal move, for a network that scores moves.

They are blind to the names of suits and seats. A card is described by what could beat it, and
rivals come in playing order, so one network serves every table size.
"""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from ..core import (
    CALL,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    NOBODY,
    RANKS,
    SUITS,
    Backend,
    Buffer,
    Int,
    Log,
    Rows,
    byte_of,
    chance_of_none,
    copy_into,
    count,
    has,
    higher_cards,
    highest,
    is_void,
    lowest,
    onward,
    ranks_in,
    run_per_game,
    scratch,
    seats_with,
    suit_cards,
    suit_of,
)
from ..core import layout as at
from .base import Encoding, HasHandSize, Observations, blank, columns, hand_size_of
from .features import (
    Knowledge,
    best_card_holds,
    knowledge_of,
    ratio,
    share_of_rivals,
    takes_trick,
)

TABLE = columns("""
    tricks_left inverse_tricks_left hand_size inverse_hand_size rivals inverse_rivals rivals_to_act
    last_to_act table_empty calling own_tricks needs_trick trick_margin ahead level call_lost
    call_won rivals_needing_trick no_rival_safe is_caller no_caller caller_to_act share_dealt is_dog
    dogs_life dealer_left trump_led trump_on_table best_card_holds winner_needs_trick
    winner_has_most winner_margin
""")
SUIT = columns("""
    length own_void unseen lowest_height first_height first_unbeaten second_height second_unbeaten
    third_height third_unbeaten rivals_void rivals_may_trump
""")
RIVAL = columns("""
    present to_act tricks needs_trick winning is_caller void_in_trumps void_in_led trumps_played
    is_dog highest_trump_played highest_plain_played
""")
CARD = columns("""
    knock is_trump beats_table follows unseen_above unbeaten master unseen_below own_above own_below
    own_highest no_cheaper_winner takes_trick rank
""")

# The situation is the table, each suit and each rival.
RIVALS = MAX_SEATS - 1
SUITS_AT = len(TABLE)
RIVALS_AT = SUITS_AT + SUITS * len(SUIT)
SITUATION = RIVALS_AT + RIVALS * len(RIVAL)

# A move is its card, its suit, and whether each rival is void in that.
OWN_SUIT_AT = len(CARD)
VOIDS_AT = OWN_SUIT_AT + len(SUIT)
MOVE = VOIDS_AT + RIVALS

LIMIT = 7  # no number is further than this from zero


class Moves(Encoding):
    version = "moves/1"
    situation = SITUATION  # how many numbers describe it
    move = MOVE

    def space(self, rules: HasHandSize) -> Box:
        slots = slots_for(rules)
        sizes = self.situation + slots * self.move, slots
        low = np.array([-LIMIT, -1], np.float32).repeat(sizes)
        high = np.array([LIMIT, KNOCK], np.float32).repeat(sizes)
        return Box(low, high, dtype=np.float32)

    def split(self, observations: Any) -> dict[str, Any]:
        *games, size = observations.shape
        slots = (size - self.situation) // (self.move + 1)
        return {
            "situation": observations[..., : self.situation],
            "moves": observations[..., self.situation : -slots].reshape(*games, slots, self.move),
            "actions": observations[..., -slots:],
        }

    def encode_rows(
        self, rules: HasHandSize, backend: Backend, rows: Rows, log: Log, seats: NDArray[np.int64]
    ) -> Observations:
        slots = slots_for(rules)
        out = np.empty((len(rows), self.situation + slots * (self.move + 1)), np.float32)
        self._fill(rows, log, seats, slots, out.reshape(-1))
        return out

    def _fill(self, rows: Rows, log: Log, seats: Buffer, slots: int, out: Buffer) -> None:
        run_per_game(_encode_row, rows, seats, slots, out)


ENCODING = Moves()


def slots_for(rules: HasHandSize) -> int:
    """The most moves that can be legal at once."""
    return max(hand_size_of(rules), SUITS)


def _encode_row(state: Buffer, game: int, i: int, seats: Buffer, slots: int, out: Buffer) -> None:
    known = knowledge_of(state, game, seats[i], scratch())
    describe(known, blank(out, i, SITUATION + slots * (MOVE + 1)), SITUATION, MOVE, slots)


def suit_in(action: int) -> Int:
    """Of a card or a call."""
    return suit_of(action) if action < CALL else action - CALL


def describe(known: Knowledge, out: Buffer, moves_at: int, stride: int, slots: int) -> None:
    """Fill one observation, whose moves start at `moves_at` and are `stride` apart."""
    _describe_table(known, out)
    for n in range(count(known.rivals)):
        _describe_rival(known, known.clockwise[n], onward(out, RIVALS_AT + n * len(RIVAL)))
    for suit in range(SUITS):
        _describe_suit(known, suit, _block_of(known, suit, out))
    _describe_hand(known, out)

    legal = known.legal
    actions = onward(out, moves_at + slots * stride)
    for slot in range(slots):
        actions[slot] = -1
    slot = 0
    while legal:
        action = lowest(legal)
        legal &= legal - 1
        actions[slot] = action
        _describe_move(known, action, out, onward(out, moves_at + slot * stride))
        slot += 1


def _block_of(known: Knowledge, suit: int, situation: Buffer) -> Buffer:
    return onward(situation, SUITS_AT + known.places[suit] * len(SUIT))


def _describe_table(known: Knowledge, out: Buffer) -> None:
    row = known.row
    tricks = row[at.TRICKS]
    left = row[at.TRICKS_LEFT]
    mine = byte_of(tricks, known.seat)
    best = 0
    for n in range(count(known.rivals)):
        best = max(best, byte_of(tricks, known.clockwise[n]))

    out[TABLE.tricks_left] = ratio(left, 7)
    out[TABLE.inverse_tricks_left] = ratio(1, left)
    out[TABLE.hand_size] = ratio(row[at.HAND_SIZE], 7)
    out[TABLE.inverse_hand_size] = ratio(1, row[at.HAND_SIZE])
    out[TABLE.rivals] = ratio(count(known.rivals), 3)
    out[TABLE.inverse_rivals] = ratio(1, count(known.rivals))
    out[TABLE.rivals_to_act] = ratio(count(known.behind), 3)
    out[TABLE.last_to_act] = known.behind == 0
    out[TABLE.table_empty] = row[at.LED] == NO_SUIT
    out[TABLE.calling] = row[at.TRUMP] == NO_SUIT
    out[TABLE.own_tricks] = ratio(mine, 3)
    out[TABLE.needs_trick] = mine == 0
    out[TABLE.trick_margin] = ratio(mine - best, 2)
    out[TABLE.ahead] = mine > best
    out[TABLE.level] = mine == best
    out[TABLE.call_lost] = best - mine > left
    out[TABLE.call_won] = mine - best > left
    out[TABLE.rivals_needing_trick] = ratio(count(seats_with(row, 0, 0) & known.rivals), 3)
    out[TABLE.no_rival_safe] = best == 0
    out[TABLE.is_caller] = row[at.CALLER] == known.seat
    out[TABLE.no_caller] = row[at.CALLER] == NOBODY
    out[TABLE.caller_to_act] = has(known.behind, row[at.CALLER])
    out[TABLE.share_dealt] = known.hidden / max(count(known.unseen), 1)
    out[TABLE.is_dog] = has(row[at.DOGS], known.seat)
    out[TABLE.dogs_life] = row[at.LIFE_LEFT]
    out[TABLE.dealer_left] = row[at.DEALER_LEFT_LEADS]
    if row[at.WINNING] != NOBODY:
        winners_tricks = byte_of(tricks, row[at.WINNING])
        out[TABLE.trump_led] = row[at.LED] == row[at.TRUMP]
        out[TABLE.trump_on_table] = row[at.TRICK] & suit_cards(row[at.TRUMP]) != 0
        out[TABLE.best_card_holds] = best_card_holds(known, known.possible)
        out[TABLE.winner_needs_trick] = winners_tricks == 0
        out[TABLE.winner_has_most] = winners_tricks == best
        out[TABLE.winner_margin] = ratio(winners_tricks - mine, 2)


def _describe_rival(known: Knowledge, seat: int, out: Buffer) -> None:
    row = known.row
    tricks = byte_of(row[at.TRICKS], seat)
    trumps = row[at.PLAYED + seat] & suit_cards(row[at.TRUMP])
    plain = row[at.PLAYED + seat] ^ trumps
    out[RIVAL.present] = 1.0
    out[RIVAL.to_act] = has(known.behind, seat)
    out[RIVAL.tricks] = ratio(tricks, 3)
    out[RIVAL.needs_trick] = tricks == 0
    out[RIVAL.winning] = row[at.WINNING] == seat
    out[RIVAL.is_caller] = row[at.CALLER] == seat
    out[RIVAL.void_in_trumps] = is_void(row, 0, seat, row[at.TRUMP])
    out[RIVAL.void_in_led] = is_void(row, 0, seat, row[at.LED])
    out[RIVAL.trumps_played] = ratio(count(trumps), 2)
    out[RIVAL.is_dog] = has(row[at.DOGS], seat)
    out[RIVAL.highest_trump_played] = ratio(highest(ranks_in(trumps)) + 1, RANKS)
    out[RIVAL.highest_plain_played] = ratio(highest(ranks_in(plain)) + 1, RANKS)


def _describe_suit(known: Knowledge, suit: int, out: Buffer) -> None:
    own = known.hand & suit_cards(suit)
    out[SUIT.length] = ratio(count(own), 3)
    out[SUIT.own_void] = own == 0
    out[SUIT.unseen] = ratio(count(known.unseen & suit_cards(suit)) - 7, 7)
    voids = known.row[at.VOIDS]
    may_trump = known.rival_bits & ~(voids >> known.row[at.TRUMP])
    out[SUIT.rivals_void] = share_of_rivals(known, voids, suit)
    out[SUIT.rivals_may_trump] = count(voids >> suit & may_trump)


def _describe_hand(known: Knowledge, situation: Buffer) -> None:
    """Enter each card in its suit's block, from the highest down."""
    hand = known.hand
    while hand:
        card = highest(hand)
        hand ^= 1 << card
        out = _block_of(known, suit_of(card), situation)
        above = known.unseen & higher_cards(card)
        height = out[SUIT.lowest_height] = ratio(RANKS - count(above), RANKS)  # the last stays
        n = count(known.hand & higher_cards(card))
        if n < 3:  # the first, second and third have two numbers each
            out[SUIT.first_height + 2 * n] = height
            out[SUIT.first_unbeaten + 2 * n] = chance_of_none(above, known.unseen, known.hidden)


def _describe_move(known: Knowledge, action: int, situation: Buffer, out: Buffer) -> None:
    if action == KNOCK:
        out[CARD.knock] = 1.0
        return
    if action < CALL:
        _describe_card(known, action, out)
    suit = suit_in(action)
    copy_into(onward(out, OWN_SUIT_AT), _block_of(known, suit, situation), len(SUIT))
    if known.row[at.VOIDS] >> suit & known.rival_bits:
        for n in range(count(known.rivals)):
            out[VOIDS_AT + n] = is_void(known.row, 0, known.clockwise[n], suit)


def _describe_card(known: Knowledge, card: int, out: Buffer) -> None:
    row = known.row
    suit = suit_of(card)
    above = higher_cards(card)
    below = suit_cards(suit) & (1 << card) - 1
    out[CARD.is_trump] = suit == row[at.TRUMP]
    out[CARD.beats_table] = has(row[at.BEATERS], card)
    out[CARD.follows] = suit == row[at.LED]
    out[CARD.unseen_above] = ratio(count(known.unseen & above) - 5, 5)
    out[CARD.unbeaten] = chance_of_none(above, known.unseen, known.hidden)
    out[CARD.master] = known.unseen & above == 0
    out[CARD.unseen_below] = ratio(count(known.unseen & below) - 5, 5)
    out[CARD.own_above] = ratio(count(known.hand & above), 2)
    out[CARD.own_below] = ratio(count(known.hand & below), 2)
    out[CARD.own_highest] = known.hand & above == 0
    out[CARD.no_cheaper_winner] = known.hand & below & row[at.BEATERS] == 0
    out[CARD.takes_trick] = 2 * takes_trick(known, known.possible, card)
    out[CARD.rank] = ratio(card - RANKS * suit - 6, 6)
