"""Card counting, for the seat on turn in one game. Nothing here reads a hidden card."""

import math

import numpy as np

from . import layout as at
from .bits import DECK, MAX_SEATS, SUITS, cards_of_suits, deck_cards, has, suit_cards, suit_of
from .ops import Buffer, Cards, Float, Int, Seats, count, lowest, only_if, onward
from .play import cards_that_beat

# By k, and then by n: the ways to draw k cards out of n, in order.
ORDERINGS = np.array([math.perm(n, k) for k in range(DECK + 1) for n in range(DECK + 1)], float)


def cards_not_shown(state: Buffer, game: int) -> Cards:
    """The cards that are in the hands or in the stock."""
    shown = state[game + at.TURNED_UP]
    for seat in range(MAX_SEATS):
        shown |= state[game + at.PLAYED + seat]
    return deck_cards(state[game + at.RANKS_KEPT]) ^ shown


def unseen_cards(state: Buffer, game: int) -> Cards:
    """The cards that are in other hands or in the stock."""
    return cards_not_shown(state, game) & ~state[game + at.HAND + state[game + at.TURN]]


def rivals_of(state: Buffer, game: int) -> Seats:
    return state[game + at.ALIVE] & ~(1 << state[game + at.TURN])


def cards_held(state: Buffer, game: int, seat: int) -> Int:
    dealt = 1 if has(state[game + at.DOGS], seat) else state[game + at.HAND_SIZE]
    return only_if(has(state[game + at.ALIVE], seat), dealt - count(state[game + at.PLAYED + seat]))


def is_void(state: Buffer, game: int, seat: int, suit: int) -> Int:
    """1 if the seat has failed to follow this suit. Nobody is void in NO_SUIT."""
    return has(state[game + at.VOIDS] >> SUITS * seat & 15, suit)


def chance_of_none(wanted: Cards, pool: Cards, drawn: int) -> Float:
    """The chance that `drawn` random cards of the pool include none of those wanted."""
    return _orderings(count(pool & ~wanted), drawn) / _orderings(count(pool), drawn)


def chance_of_exactly(some: int, wanted: Cards, pool: Cards, drawn: int) -> Float:
    """The chance that `drawn` random cards of the pool include just `some` of those wanted."""
    places = _orderings(drawn, some) / _orderings(some, some)
    ways = _orderings(count(pool & wanted), some) * _orderings(count(pool & ~wanted), drawn - some)
    return places * ways / _orderings(count(pool), drawn)


def _orderings(cards: int, drawn: int) -> Float:
    return onward(ORDERINGS, drawn * (DECK + 1))[cards]


def pool_of(state: Buffer, game: int, unseen: Cards, seat: int) -> Cards:
    """The cards that a seat may hold."""
    return unseen & ~cards_of_suits(state[game + at.VOIDS] >> SUITS * seat & 15)


def chance_unbeaten(beaters: Cards, led: int, pool: Cards, held: int) -> Float:
    """The chance that a hand drawn from the pool cannot legally play a beater."""
    following = suit_cards(led)
    void = chance_of_none(following, pool, held)
    can_ruff = void - chance_of_none(following | beaters, pool, held)
    return chance_of_none(beaters & following, pool, held) - can_ruff


def chance_to_hold_up(
    state: Buffer, game: int, unseen: Cards, beaters: Cards, led: int, seats: Seats
) -> Float:
    """The chance that none of `seats` can legally play a beater, taking them as independent."""
    chance = 1.0
    while seats:
        seat = lowest(seats)
        seats &= seats - 1
        pool = pool_of(state, game, unseen, seat)
        chance *= chance_unbeaten(beaters, led, pool, cards_held(state, game, seat))
    return chance


def chance_to_take(state: Buffer, game: int, unseen: Cards, card: int) -> Float:
    """The chance that a card, played now, takes the trick on the table."""
    if not has(state[game + at.BEATERS], card):
        return 0.0
    led = state[game + at.LED] if state[game + at.TRICK] else suit_of(card)
    behind = state[game + at.WAITING] & rivals_of(state, game)
    beaters = cards_that_beat(card, state[game + at.TRUMP])
    return chance_to_hold_up(state, game, unseen, beaters, led, behind)
