"""The jobs that a backend runs over a batch.

A kernel is called as `kernel(state, game, i, *arguments)`. `game` is the offset of a game's row
and `i` its index in the other arrays; under NumPy both are arrays.
"""

import numpy as np

from . import layout as at
from .bits import KNOCK, has, nth
from .chance import next_seed
from .history import note_move
from .ops import Bool, Buffer, Int, Seats, count, look_ahead, only_if, some, those
from .play import (
    deal_round,
    end_round,
    forfeit,
    is_over,
    move,
    prepare_game,
    prepare_round,
    start_game,
)
from .rewards import PER_TRICK, pay

WAIT = -1  # in place of an action: leave this game as it is


def start(state: Buffer, game: Int, i: Int, seeds: Buffer) -> None:
    start_game(state, game, seeds[i])


def refuse(state: Buffer, game: Int, i: Int, actions: Buffer, refused: Buffer) -> None:
    """Flag the actions that are not legal, in games that are not over."""
    legal = state[game + at.LEGAL]
    action = actions[i]
    allowed = (action >= 0) & (action <= KNOCK) & (has(legal, action & 63) == 1)
    refused[i] = (legal != 0) & (allowed == 0)


def pick(state: Buffer, game: Int, i: Int, uniforms: Buffer, actions: Buffer) -> None:
    """Choose evenly among the legal actions, from draws below 1; 0 in a finished game."""
    legal = state[game + at.LEGAL]
    actions[i] = nth(legal | (legal == 0), np.int64(uniforms[i] * count(legal)))


def conceal(state: Buffer, game: Int, i: Int, seats: Buffer) -> None:
    """Zero all that a seat may not know."""
    seat = seats[i]
    hand = state[game + at.HAND + seat]
    for column in range(at.HAND, at.WIDTH):
        state[game + column] = 0
    state[game + at.HAND + seat] = hand
    state[game + at.LEGAL] = only_if(seat == state[game + at.TURN], state[game + at.LEGAL])


def step(
    state: Buffer,
    game: Int,
    i: Int,
    actions: Buffer,
    log: Buffer,
    rewards: Buffer,
    done: Buffer,
    scheme: int,
    autoreset: bool,
) -> None:
    """Make a move in each game. `rewards` (games, players) must start as zeros."""
    look_ahead(state, i, log)
    over = is_over(state, game)
    action = actions[i]
    done[i] = over
    moving = (action != WAIT) & (over == 0)
    if not some(moving):
        return
    game = those(game, moving)
    i = those(i, moving)
    action = those(action, moving)

    tricks = state[game + at.TRICKS] if scheme == PER_TRICK else 0
    note_move(state, game, i, log, action)
    move(state, game, action)
    if scheme == PER_TRICK:
        pay(state, game, i, scheme, 0, state[game + at.TRICKS] - tricks, rewards)

    round_over = state[game + at.TRICKS_LEFT] == 0
    if some(round_over):
        game = those(game, round_over)
        i = those(i, round_over)
        were_in = state[game + at.ALIVE]
        goes_on = end_round(state, game)
        if some(goes_on):
            prepare_round(state, those(game, goes_on))
        settle(state, game, i, were_in, rewards, done, scheme, autoreset)


def give_up(
    state: Buffer,
    game: Int,
    i: Int,
    refused: Buffer,
    rewards: Buffer,
    done: Buffer,
    scheme: int,
    autoreset: bool,
) -> None:
    """End the games whose action was refused, as a loss for the seat on turn."""
    quits: Bool = refused[i]
    if some(quits):
        game = those(game, quits)
        i = those(i, quits)
        were_in = state[game + at.ALIVE]
        forfeit(state, game)
        settle(state, game, i, were_in, rewards, done, scheme, autoreset)


def settle(
    state: Buffer,
    game: Int,
    i: Int,
    were_in: Seats,
    rewards: Buffer,
    done: Buffer,
    scheme: int,
    autoreset: bool,
) -> None:
    """Pay for knock-outs and wins, and deal again where play goes on."""
    if scheme != PER_TRICK:
        pay(state, game, i, scheme, were_in, 0, rewards)
    over = is_over(state, game)
    done[i] = over
    if autoreset and some(over):
        finished = those(game, over)
        prepare_game(state, finished, next_seed(state[finished + at.SEED]))
    # New rounds and new games are dealt together, since NumPy pays by the call.
    due = autoreset | (over == 0)
    if some(due):
        deal_round(state, those(game, due))
