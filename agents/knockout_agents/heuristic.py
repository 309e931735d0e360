"""A card counter that weighs this trick against the later ones, with no search."""

import numpy as np

from knockout_env.core import layout as at
from knockout_env.core.backends import run_per_game
from knockout_env.core.ops import Buffer, Cards, Float, count, lowest
from knockout_env.core.rules import cards_that_beat
from knockout_env.core.sets import CALL, KNOCK, RANKS, byte_of, has, higher_cards, suit_cards
from knockout_env.view import Ints, View, rows_of

from .odds import chance_to_hold_up, chance_to_take, rivals_of, unseen_cards
from .simple import BuiltInAgent

P = np.array(
    [
        0,
        -0.6,
        0.1,
        1.2,
        0,
        0,
        0.2,
        0.15,
        0.8,
        0,
        0.6,
        -1.2,
        0,
        -0.55,
        -0.6,
        0.5,
        0,
        0,
        0,
        -0.55,
        -0.5,
        0,
        0,
        -0.2,
        0.6,
        0,
        0,
        0.0,
    ]
)


class HeuristicAgent(BuiltInAgent):
    """Plays the card whose chance to take this trick most exceeds what it is worth if kept."""

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        actions = np.zeros(len(view), np.int64)
        run_per_game(_choose, rows_of(view), actions, P)
        return actions


def _choose(state: Buffer, game: int, i: int, actions: Buffer, p: Buffer) -> None:
    legal, unseen, best = state[game + at.LEGAL], unseen_cards(state, game), -np.inf
    while legal:
        action = lowest(legal)
        legal &= legal - 1
        if action < CALL:
            merit = _card_merit(state, game, unseen, action, p)
        else:
            merit = 0.0 if action == KNOCK else _suit_merit(state, game, action - CALL, p)
        if merit > best:
            actions[i], best = action, merit


def _suit_merit(state: Buffer, game: int, suit: int, p: Buffer) -> Float:
    held = state[game + at.HAND + state[game + at.TURN]] >> RANKS * suit
    merit = 0.0
    for rank in range(RANKS):
        merit += has(held, rank) * (1 + rank / 24)
    return merit


def _card_merit(state: Buffer, game: int, unseen: Cards, card: int, p: Buffer) -> Float:
    me, trump, suit = state[game + at.TURN], state[game + at.TRUMP], card // RANKS
    hand, rivals = state[game + at.HAND + me], rivals_of(state, game)
    later = chance_to_hold_up(state, game, unseen, cards_that_beat(card, trump), suit, rivals)
    height = 1 - count(unseen & higher_cards(card)) / RANKS
    trickless = byte_of(state[game + at.TRICKS], me) == 0
    now = chance_to_take(state, game, unseen, card)
    length = count(hand & suit_cards(suit))
    left = state[game + at.TRICKS_LEFT]
    k = 6 * (2 * (state[game + at.TRICK] != 0) + (suit == trump))
    leading_race = byte_of(state[game + at.TRICKS], me) == state[game + at.MOST_TRICKS]
    merit = now * (
        1 + p[24] * trickless + p[25] * leading_race + p[26] * (state[game + at.TRICK] == 0)
    ) + p[27] * has(state[game + at.BEATERS], card)
    return (
        merit
        + p[k] / count(rivals)
        + p[k + 1] * later
        + p[k + 2] * height
        + p[k + 3] * (length - 1) / 3
        + p[k + 4] * (length - 1) / left
        + p[k + 5]
    )
