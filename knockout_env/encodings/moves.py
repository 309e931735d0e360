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
    ONE_SUIT,
    RANKS,
    SUITS,
    Backend,
    Buffer,
    Cards,
    Log,
    Rows,
    byte_of,
    cards_held,
    chance_of_none,
    chance_to_hold_up,
    chance_to_take,
    count,
    first_from,
    has,
    higher_cards,
    highest,
    is_void,
    lowest,
    onward,
    ranks_in,
    rivals_of,
    run_per_game,
    scratch,
    seats_void_in,
    seats_with,
    suit_cards,
    suit_of,
    unseen_cards,
)
from ..core import layout as at
from .base import Encoding, Observations, Part, Table, blank, hand_size_of

TABLE, SUIT, RIVAL, CARD = 32, 12, 12, 14  # how many numbers describe each
RIVALS = MAX_SEATS - 1
SUITS_AT, RIVALS_AT = TABLE, TABLE + SUITS * SUIT
SITUATION = RIVALS_AT + RIVALS * RIVAL
MOVE = CARD + SUIT + RIVALS


LIMIT = 7  # no number is further than this from zero


class Moves(Encoding):
    version = "moves/1"
    parts = (
        Part(
            "situation",
            str(SITUATION),
            f"The table ({TABLE}), each suit with trumps first and then by length "
            f"({SUITS} of {SUIT}), and each rival in playing order ({RIVALS} of {RIVAL})",
        ),
        Part(
            "moves",
            f"slots, {MOVE}",
            f"Each legal move: the card ({CARD}), its suit ({SUIT}), "
            f"and which rivals are void in it ({RIVALS})",
        ),
        Part("actions", "slots", "The action in each slot, in rising order, and then -1"),
    )
    situation, move = SITUATION, MOVE  # how many numbers describe each

    def space(self, rules: Table) -> Box:
        slots = slots_for(rules)
        sizes = self.situation + slots * self.move, slots
        low, high = (
            np.array(ends, np.float32).repeat(sizes) for ends in ([-LIMIT, -1], [LIMIT, KNOCK])
        )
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
        self, rules: Table, backend: Backend, rows: Rows, log: Log, seats: NDArray[np.int64]
    ) -> Observations:
        slots = slots_for(rules)
        out = np.empty((len(rows), SITUATION + slots * (MOVE + 1)), np.float32)
        run_per_game(_encode_row, rows, seats, slots, out.reshape(-1))
        return out


ENCODING = Moves()


def slots_for(rules: Table) -> int:
    """The most moves that can be legal at once."""
    return max(hand_size_of(rules), SUITS)


def _encode_row(state: Buffer, game: int, i: int, seats: Buffer, slots: int, out: Buffer) -> None:
    known = scratch()
    seen_from(state, game, seats[i], known)
    describe(known, 0, blank(out, i, SITUATION + slots * (MOVE + 1)), SITUATION, MOVE, slots)


def seen_from(state: Buffer, game: int, seat: int, known: Buffer) -> None:
    """Copy a game as if it were the seat's turn, with no legal move unless it is."""
    for column in range(at.WIDTH):
        known[column] = state[game + column]
    known[at.LEGAL] *= seat == state[game + at.TURN]
    known[at.TURN] = seat


def describe(state: Buffer, game: int, out: Buffer, moves_at: int, stride: int, slots: int) -> None:
    """Fill one observation, whose moves start at `moves_at` and are `stride` apart."""
    unseen = unseen_cards(state, game)
    hidden = 0
    for seat in range(state[game + at.NUM_PLAYERS]):
        hidden += cards_held(state, game, seat) * (seat != state[game + at.TURN])
    _describe_table(state, game, unseen, hidden, out)
    _describe_rivals(state, game, onward(out, RIVALS_AT))

    places = scratch()
    order_suits(state, game, unseen, places)
    for suit in range(SUITS):
        _describe_suit(
            state, game, unseen, hidden, suit, onward(out, SUITS_AT + places[suit] * SUIT)
        )

    legal = state[game + at.LEGAL]
    actions = onward(out, moves_at + slots * stride)
    for slot in range(slots):
        actions[slot] = -1
    for slot in range(count(legal)):
        action, move = lowest(legal), onward(out, moves_at + slot * stride)
        legal &= legal - 1
        actions[slot] = action
        if action == KNOCK:
            move[0] = 1.0
            continue
        suit = suit_of(action) if action < CALL else action - CALL
        if action < CALL:
            _describe_card(state, game, unseen, hidden, action, move)
        for n in range(SUIT):
            move[CARD + n] = out[SUITS_AT + places[suit] * SUIT + n]
        rival = state[game + at.TURN]
        for n in range(count(rivals_of(state, game))):
            rival = first_from(rivals_of(state, game), rival + 1)
            move[CARD + SUIT + n] = is_void(state, game, rival, suit)


def order_suits(state: Buffer, game: int, unseen: Cards, places: Buffer) -> None:
    """Each suit's place: trumps come first, and then the other suits from the longest down."""
    hand, keys = state[game + at.HAND + state[game + at.TURN]], scratch()
    for suit in range(SUITS):
        held, out_there = hand >> RANKS * suit & ONE_SUIT, unseen >> RANKS * suit & ONE_SUIT
        length = RANKS + 1 if suit == state[game + at.TRUMP] else count(held)
        keys[suit] = ((length << RANKS | held) << RANKS | out_there) << 2 | suit
    for suit in range(SUITS):
        places[suit] = 0
        for other in range(SUITS):
            places[suit] += keys[other] > keys[suit]


def _describe_table(state: Buffer, game: int, unseen: Cards, hidden: int, out: Buffer) -> None:
    me, rivals = state[game + at.TURN], rivals_of(state, game)
    tricks, left = state[game + at.TRICKS], state[game + at.TRICKS_LEFT]
    trump, led = state[game + at.TRUMP], state[game + at.LED]
    behind, winning = state[game + at.WAITING] & rivals, state[game + at.WINNING]
    mine, best, trickless = byte_of(tricks, me), 0, count(seats_with(state, game, 0) & rivals)
    for seat in range(MAX_SEATS):
        best = max(best, byte_of(tricks, seat) * has(rivals, seat))

    out[0] = left / 7
    out[1] = 1 / max(left, 1)
    out[2] = state[game + at.HAND_SIZE] / 7
    out[3] = 1 / state[game + at.HAND_SIZE]
    out[4] = count(rivals) / 3
    out[5] = 1 / max(count(rivals), 1)
    out[6] = count(behind) / 3
    out[7] = behind == 0
    out[8] = led == NO_SUIT
    out[9] = trump == NO_SUIT
    out[10] = mine / 3
    out[11] = mine == 0
    out[12] = (mine - best) / 2
    out[13] = mine > best
    out[14] = mine == best
    out[15] = best - mine > left
    out[16] = mine - best > left
    out[17] = trickless / 3
    out[18] = best == 0
    out[19] = state[game + at.CALLER] == me
    out[20] = state[game + at.CALLER] == NOBODY
    out[21] = has(behind, state[game + at.CALLER])
    out[22] = hidden / max(count(unseen), 1)
    out[23] = has(state[game + at.DOGS], me)
    out[24] = state[game + at.LIFE_LEFT]
    out[25] = state[game + at.DEALER_LEFT_LEADS]
    if winning != NOBODY:
        out[26] = led == trump
        out[27] = state[game + at.TRICK] & suit_cards(trump) != 0
        out[28] = chance_to_hold_up(state, game, unseen, state[game + at.BEATERS], led, behind)
        out[29] = byte_of(tricks, winning) == 0
        out[30] = byte_of(tricks, winning) == best
        out[31] = (byte_of(tricks, winning) - mine) / 2


def _describe_rivals(state: Buffer, game: int, rivals_out: Buffer) -> None:
    seat, trump = state[game + at.TURN], state[game + at.TRUMP]
    for n in range(count(rivals_of(state, game))):
        seat, out = first_from(rivals_of(state, game), seat + 1), onward(rivals_out, n * RIVAL)
        played, tricks = state[game + at.PLAYED + seat], byte_of(state[game + at.TRICKS], seat)
        trumps = played & suit_cards(trump)
        out[0] = 1.0
        out[1] = has(state[game + at.WAITING], seat)
        out[2] = tricks / 3
        out[3] = tricks == 0
        out[4] = state[game + at.WINNING] == seat
        out[5] = state[game + at.CALLER] == seat
        out[6] = is_void(state, game, seat, trump)
        out[7] = is_void(state, game, seat, state[game + at.LED])
        out[8] = count(trumps) / 2
        out[9] = has(state[game + at.DOGS], seat)
        out[10] = (highest(ranks_in(trumps)) + 1) / RANKS
        out[11] = (highest(ranks_in(played ^ trumps)) + 1) / RANKS


def _describe_suit(
    state: Buffer, game: int, unseen: Cards, hidden: int, suit: int, out: Buffer
) -> None:
    held = state[game + at.HAND + state[game + at.TURN]] & suit_cards(suit)
    out[0] = count(held) / 3
    out[1] = held == 0
    out[2] = count(unseen & suit_cards(suit)) / 7 - 1
    if held:
        out[3] = 1 - count(unseen & higher_cards(lowest(held))) / RANKS
    for n in range(min(count(held), 3)):
        above = unseen & higher_cards(highest(held))
        held ^= 1 << highest(held)
        out[4 + 2 * n] = 1 - count(above) / RANKS
        out[5 + 2 * n] = chance_of_none(above, unseen, hidden)
    rivals = rivals_of(state, game)
    void = seats_void_in(state, game, suit) & rivals
    for _ in range(count(void)):  # weights depend on how a sum rounds
        out[10] += 1 / count(rivals)
    out[11] = count(void & ~seats_void_in(state, game, state[game + at.TRUMP]))


def _describe_card(
    state: Buffer, game: int, unseen: Cards, hidden: int, card: int, out: Buffer
) -> None:
    suit, hand = suit_of(card), state[game + at.HAND + state[game + at.TURN]]
    above = higher_cards(card)
    below = suit_cards(suit) & (1 << card) - 1
    out[1] = suit == state[game + at.TRUMP]
    out[2] = has(state[game + at.BEATERS], card)
    out[3] = suit == state[game + at.LED]
    out[4] = count(unseen & above) / 5 - 1
    out[5] = chance_of_none(above, unseen, hidden)
    out[6] = unseen & above == 0
    out[7] = count(unseen & below) / 5 - 1
    out[8] = count(hand & above) / 2
    out[9] = count(hand & below) / 2
    out[10] = hand & above == 0
    out[11] = hand & below & state[game + at.BEATERS] == 0
    out[12] = 2 * chance_to_take(state, game, unseen, card)
    out[13] = card % RANKS / 6 - 1
