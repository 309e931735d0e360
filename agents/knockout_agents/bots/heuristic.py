"""A card counter that weighs this trick against the later ones, with no search.

Its weights favour both staying in and earning the call. Results are quoted against it, so they
are frozen.
"""

import numpy as np

from knockout_env import View
from knockout_env.core import (
    CALL,
    KNOCK,
    MAX_SEATS,
    RANKS,
    Buffer,
    Cards,
    Float,
    byte_of,
    cards_that_beat,
    chance_to_hold_up,
    chance_to_take,
    count,
    has,
    higher_cards,
    is_void,
    lowest,
    rivals_of,
    run_per_game,
    suit_cards,
    unseen_cards,
)
from knockout_env.core import layout as at
from knockout_env.envs import plays_by
from knockout_env.game import Ints
from knockout_env.game.rows import rows_of

from .built_in import BuiltInAgent


def _choose(state: Buffer, game: int, i: int, actions: Buffer) -> None:
    actions[i] = heuristic_move(state, game)


def heuristic_move(state: Buffer, game: int) -> int:
    """0 in a finished game."""
    legal = state[game + at.LEGAL]
    unseen = unseen_cards(state, game)
    choice = 0
    best = -np.inf
    while legal:
        action = lowest(legal)
        legal &= legal - 1
        if action == KNOCK:
            merit = 0.0
        elif action >= CALL:
            merit = _call_merit(state, game, action - CALL)
        elif state[game + at.TRICK]:
            merit = _follow_merit(state, game, unseen, action)
        else:
            merit = _lead_merit(state, game, unseen, action)
        if merit > best:
            choice = action
            best = merit
    return choice


def _call_merit(state: Buffer, game: int, suit: int) -> Float:
    """Length comes first. Against one rival, low trumps do, and high cards win on their own."""
    held = state[game + at.HAND + state[game + at.TURN]] >> RANKS * suit
    per_rank = -0.01 if count(rivals_of(state, game)) == 1 else 0.01
    merit = 0.0
    for rank in range(RANKS):
        merit += has(held, rank) * (1 + per_rank * rank)
    return merit


def _lead_merit(state: Buffer, game: int, unseen: Cards, card: int) -> Float:
    """Draw trumps from strength. Else cash winners late, and lead where others are void."""
    suit = card // RANKS
    left = state[game + at.TRICKS_LEFT]
    hand = state[game + at.HAND + state[game + at.TURN]]
    takes = chance_to_take(state, game, unseen, card)
    length = count(hand & suit_cards(suit))
    if suit == state[game + at.TRUMP]:
        control = (2.1 * takes * length + 0.45 * (length - 1) - 1) / left
        return 0.65 * takes + control + 0.45 * _height(unseen, card) - 0.45

    voids = 0
    for seat in range(MAX_SEATS):
        voids += has(rivals_of(state, game), seat) * is_void(state, game, seat, suit)
    top_of_suit = hand & higher_cards(card) == 0
    return (1.65 * takes + 0.65 * (length - 1)) / left - 0.35 * takes + 0.5 * (voids + top_of_suit)


def _follow_merit(state: Buffer, game: int, unseen: Cards, card: int) -> Float:
    """A first trick counts nearly double. Spend the card that is least likely to win later."""
    me = state[game + at.TURN]
    suit = card // RANKS
    trump = state[game + at.TRUMP]
    need = 1.9 if byte_of(state[game + at.TRICKS], me) == 0 else 1.0
    wins_for_now = has(state[game + at.BEATERS], card)
    gain = need * chance_to_take(state, game, unseen, card) + 0.9 * wins_for_now

    beaters = cards_that_beat(card, trump)
    wins_later = chance_to_hold_up(state, game, unseen, beaters, suit, rivals_of(state, game))
    if suit == trump:
        return gain - 0.9 * wins_later - 0.7 * _height(unseen, card) - 0.05
    spares = count(state[game + at.HAND + me] & suit_cards(suit)) - 1
    return gain - 0.35 * wins_later - 0.4 * _height(unseen, card) + 0.25 * spares


def _height(unseen: Cards, card: int) -> Float:
    """1 for the best card left in its suit, and less for each unseen card above it."""
    return 1 - count(unseen & higher_cards(card)) / RANKS


class HeuristicAgent(BuiltInAgent):
    """Plays the card whose chance to take this trick most exceeds what it is worth if kept."""

    speed = "compiled"

    @plays_by(heuristic_move)
    def act(self, view: View, rng: np.random.Generator) -> Ints:
        actions = np.empty(len(view), np.int64)
        run_per_game(_choose, rows_of(view), actions)
        return actions
