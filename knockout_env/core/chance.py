"""Deals and cuts, as pure functions of the game's seed.

A number is drawn by hashing a key with a counter, so there is no generator to carry around: a
seed gives the same game in any batch, backend or process. Each round shuffles a fresh deck and
seat s takes its s-th packet, so a seat's cards do not depend on how earlier rounds went.
"""

import secrets

import numpy as np

from .bits import DECK, RANKS, SUITS, has
from .layout import ALIVE, DOGS, HAND, HAND_SIZE, NUM_PLAYERS, RANKS_KEPT, SEED
from .ops import Buffer, Int, only_if, scratch, select, times

# A seed's independent streams. Streams 1 to 13 shuffle the round with that many cards each.
FIRST_DEAL, CUT, NEXT_GAME, FAMILY, WORLD, LEARNER = range(14, 20)


def draw(key: Int, counter: Int) -> Int:
    """63 random bits, which can serve as a key in their turn: SplitMix's mixer, modulo 2**63."""
    bits = key ^ times(counter + 1, 0x1E3779B97F4A7C15)
    bits = times(bits ^ bits >> 30, 0x3F58476D1CE4E5B9)
    bits = times(bits ^ bits >> 27, 0x14D049BB133111EB)
    return bits ^ bits >> 31


def below(limit: Int, key: Int, counter: Int) -> Int:
    """A random integer from 0 to limit - 1, for a limit of at most 64."""
    return (draw(key, counter) >> 7) * limit >> 56


def fresh_seed() -> int:
    return secrets.randbits(63)


def family_seed(seed: Int, index: Int) -> Int:
    """The seed of one among the many games that a batch or a match draws from its own seed."""
    return draw(draw(seed, FAMILY), index)


def next_seed(seed: Int) -> Int:
    """The seed of the game that follows at the same table."""
    return draw(seed, NEXT_GAME)


def deal(state: Buffer, game: Int) -> Int:
    """Shuffle, give a hand to everyone still in, and return the top card of the stock."""
    return deal_one(state, game) if type(game) is int else deal_many(state, game)


def card_at(place: Int, ranks: Int) -> Int:
    """The card at a place in a deck that is in order, and has only its top `ranks`."""
    return place + (place // ranks + 1) * (RANKS - ranks)


def cards_due(state: Buffer, game: Int, seat: Int) -> Int:
    """A full hand for a seat that is in, or one card if it is a dog."""
    cards = select(has(state[game + DOGS], seat) == 1, 1, state[game + HAND_SIZE])
    return only_if(has(state[game + ALIVE], seat), cards)


def deal_one(state: Buffer, game: int) -> Int:
    """`deal` for one game: a Fisher-Yates shuffle that stops at the top of the stock."""
    size = state[game + HAND_SIZE]
    players = state[game + NUM_PLAYERS]
    key = draw(state[game + SEED], size)
    deck = scratch()
    ranks = state[game + RANKS_KEPT]
    for place in range(DECK):
        deck[place] = place
    if ranks < RANKS:
        for place in range(SUITS * ranks):
            deck[place] = card_at(place, ranks)
    picks = scratch()
    above = scratch()
    for top in range(players * size + 1):  # apart from the swaps, so that the draws overlap
        picks[top] = top + below(SUITS * ranks - top, key, top)
    above[0] = dealt = card = 0  # `above` has the set of cards above each place
    for top in range(players * size + 1):
        card = deck[picks[top]]
        deck[picks[top]] = deck[top]
        dealt |= 1 << card
        above[top + 1] = dealt
    for seat in range(players):
        start = seat * size
        state[game + HAND + seat] = above[start + cards_due(state, game, seat)] ^ above[start]
    return card


def deal_many(state: Buffer, game: Int) -> Int:
    """`deal` for an array of games: the same shuffle, with a column of `decks` for each game."""
    size = state[game + HAND_SIZE]
    players = state[game + NUM_PLAYERS]
    games = len(game)
    column = np.arange(len(game))
    tops = np.arange((players * size).max() + 1)[:, None]
    ranks = state[game[0] + RANKS_KEPT]  # a batch has one deck
    key = draw(state[game + SEED], size)
    picks = (tops + below(SUITS * ranks - tops, key, tops)) * games + column
    decks = np.repeat(card_at(np.arange(SUITS * ranks), ranks).astype(np.int8), games)
    shuffled = np.empty(picks.shape, np.int8)  # (cards, games)
    for pick, top, dealt in zip(picks, decks.reshape(-1, games), shuffled, strict=False):
        dealt[:] = decks[pick]
        decks[pick] = top

    above = np.zeros((len(tops) + 1, games), np.int64)  # the set of cards above each position
    np.cumsum(np.int64(1) << shuffled, axis=0, out=above[1:])
    seat = np.arange(players.max())[:, None]
    start = seat * (size * games) + column
    stop = start + cards_due(state, game, seat) * games
    state[game + HAND + seat] = above.take(stop) ^ above.take(start)
    return shuffled[players * size, column].astype(np.int64)
