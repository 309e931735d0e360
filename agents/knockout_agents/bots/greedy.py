"""The yardstick. It runs on either backend, with no loop over games."""

import numpy as np

from knockout_env import View
from knockout_env.core import (
    ALL_CARDS,
    CALL,
    KNOCK,
    NO_SUIT,
    RANKS,
    SUITS,
    TWOS,
    Buffer,
    Cards,
    Int,
    count,
    has,
    highest,
    lowest,
    ranks_in,
    run_shared,
    select,
    some,
    suit_cards,
)
from knockout_env.core import layout as at
from knockout_env.envs import plays_by
from knockout_env.game import Ints
from knockout_env.game.rows import backend_of, rows_of

from .built_in import BuiltInAgent


def choose_greedily(state: Buffer, game: Int, i: Int, actions: Buffer) -> None:
    actions[i] = greedy_move(state, game)


def greedy_move(state: Buffer, game: Int) -> Int:
    legal = state[game + at.LEGAL]
    trump = state[game + at.TRUMP]
    led = state[game + at.LED]
    cards = legal & ALL_CARDS
    cards = cards | (cards == 0)  # with no card to play, any will do
    winners = cards & state[game + at.BEATERS]

    action: Int = 0
    leading = led == NO_SUIT
    if some(leading):
        action = best_lead(cards, trump)
    if some(led != NO_SUIT):
        last = count(state[game + at.WAITING]) == 1
        ruffing = winners & suit_cards(led) == 0
        winner = select(last | ruffing, lowest(winners), highest(winners))
        loser = select(has(legal, KNOCK) == 1, KNOCK, cheapest(cards, trump))
        action = select(leading, action, select(winners != 0, winner, loser))
    if some(trump == NO_SUIT):
        hand = state[game + at.HAND + state[game + at.TURN]]
        action = select(trump == NO_SUIT, CALL + strongest_suit(hand), action)
    return action


def cheapest(cards: Cards, trump: Int) -> Int:
    """The lowest rank, and a trump only if there is nothing else."""
    plain = cards & ~suit_cards(trump)
    cards = select(plain != 0, plain, cards)
    return lowest(cards & TWOS << lowest(ranks_in(cards)))


def best_lead(cards: Cards, trump: Int) -> Int:
    """The highest rank, with a trump counting one less."""
    trumps = cards & suit_cards(trump)
    counted = cards ^ trumps | (trumps & ~TWOS) >> 1
    card = lowest(counted & TWOS << highest(ranks_in(counted) | 1))
    return select(counted == 0, lowest(cards), card + (card // RANKS == trump))


def strongest_suit(hand: Cards) -> Int:
    """The suit with the highest sum of 20 + rank over the cards held."""
    best: Int = 0
    best_sum: Int = -1
    for suit in range(SUITS):
        total = 0
        for rank in range(RANKS):
            total = total + has(hand, RANKS * suit + rank) * (20 + rank)
        best = select(total > best_sum, suit, best)
        best_sum = select(total > best_sum, total, best_sum)
    return best


class GreedyAgent(BuiltInAgent):
    """Wins this trick if it can, and otherwise throws its cheapest card.

    Strength is quoted against this bot, so its play must never change.
    """

    speed = "compiled"

    @plays_by(greedy_move)
    def act(self, view: View, rng: np.random.Generator) -> Ints:
        actions = np.empty(len(view), np.int64)
        run_shared(backend_of(view), choose_greedily, rows_of(view), actions)
        return actions
