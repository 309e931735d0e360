"""Dealing one game's hidden cards again, with the caller's own sampler. Every deal that fits is as
likely, since each card's suit is picked in proportion to the ways of finishing the deal.
"""

from bisect import bisect
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate

from ..core import SUITS, count, has, nth, suit_cards, unseen_cards
from ..core import layout as at
from .single import Row

Sampler = Callable[[], float]  # uniform from 0 up to 1
Counts = tuple[int, ...]


def redealt(row: Row, seat: int, held: list[int], sampler: Sampler) -> list[int]:
    """A hand for each seat, of the size in `held`. The seat's own is kept."""
    known = list(row)
    known[at.TURN] = seat
    unseen = unseen_cards(known, 0)
    hands = [0] * len(held)
    hands[seat] = row[at.HAND + seat]
    voids = {other: row[at.VOIDS] >> SUITS * other & 15 for other in range(len(held))}
    places = [other for other, cards in enumerate(held) if other != seat for _ in range(cards)]
    places.sort(key=lambda other: -voids[other])

    for number, other in enumerate(places):
        left = tuple(count(unseen & suit_cards(suit)) for suit in range(SUITS))
        barred = tuple(filter(None, (voids[later] for later in places[number:])))
        ways = list(accumulate(_ways_by_suit(barred, left) if barred else left))
        cards = unseen & suit_cards(bisect(ways, int(sampler() * 2**53) * ways[-1] >> 53))
        card = 1 << nth(cards, int(sampler() * count(cards)))
        hands[other] |= card
        unseen ^= card
    return hands


@lru_cache(maxsize=2**15)
def _ways_by_suit(voids: Counts, left: Counts) -> Counts:
    """The ways to fill places that have these voids, by the suit that goes in the first."""
    ways = [0 if has(voids[0], suit) else cards for suit, cards in enumerate(left)]
    for suit in range(SUITS):
        if ways[suit] and voids[1:]:
            rest = (*left[:suit], left[suit] - 1, *left[suit + 1 :])
            ways[suit] *= sum(_ways_by_suit(voids[1:], rest))
    return tuple(ways)
