"""Playing a world's round again, to ask how likely each of a rival's moves was."""

from collections.abc import Iterator

import numpy as np

from knockout_env import Agent, Batch
from knockout_env.agent import has_probabilities, probabilities_of
from knockout_env.core import (
    CALL,
    KNOCK,
    NO_SUIT,
    WAIT,
    Buffer,
    Rows,
    action_of,
    count,
    draw,
    has,
    move,
    note_move,
    round_begins_at,
    run_per_game,
    start_round,
)
from knockout_env.core import layout as at
from knockout_env.game import Floats, Ints
from knockout_env.game.rows import log_of, rows_of


def distinct(rows: Rows, game: Ints, seats: Ints, policy: Agent) -> tuple[Ints, Ints]:
    """The worlds to ask the policy about, and (worlds,) which of those answers for each.

    One answers for all that are at the same move of its `game`, and in which the `seats`, as bits,
    hold the same. But a policy that does not declare its probabilities may be drawing its moves,
    and so is asked in every world.
    """
    if not has_probabilities(policy):
        return np.arange(len(rows)), np.arange(len(rows))
    keys = np.empty(len(rows), np.int64)
    run_per_game(_key, rows, game, seats, keys)
    _, asked, answer = np.unique(keys, return_index=True, return_inverse=True)
    return asked, answer


def chances_of_choices(
    worlds: Batch, game: Ints, seats: Ints, weights: Floats, policy: Agent, rng: np.random.Generator
) -> Iterator[Floats]:
    """For each choice that the `seats` have made this round: (worlds,), the policy's chance of it.

    Each world has a `game`, and a set of seats. The chance is 1 where no choice is left, and where
    the caller has meanwhile set a world's `weights` to 0. This uses the worlds up.
    """
    rows = rows_of(worlds)
    log = log_of(worlds)
    moves = rows[:, at.MOVES].copy()
    run_per_game(_rewind, rows, log)
    due = np.full(len(worlds), WAIT)
    while True:
        run_per_game(_replay, rows, log, seats, moves, weights, due)
        if not len(choosing := np.flatnonzero(due != WAIT)):
            return
        movers = 1 << rows[choosing, at.TURN]
        asked, answer = distinct(rows[choosing], game[choosing], movers, policy)
        probabilities = probabilities_of(policy, worlds.view(choosing[asked]), rng)
        chances = np.ones(len(worlds))
        chances[choosing] = probabilities[answer, due[choosing]]
        yield chances


def _key(state: Buffer, game: int, i: int, games: Buffer, seats: Buffer, keys: Buffer) -> None:
    key = draw(games[i], state[game + at.MOVES])
    for seat in range(state[game + at.NUM_PLAYERS]):
        if has(seats[i], seat):
            key = draw(draw(key, 0), state[game + at.HAND + seat])
    keys[i] = key


def _rewind(state: Buffer, game: int, i: int, log: Buffer) -> None:
    """Take back this round's moves, unless the log lacks some, as in an old pickle."""
    first = round_begins_at(state, game, i, log)
    trump = state[game + at.TRUMP]
    cards = 0
    for n in range(first, state[game + at.MOVES]):
        action = action_of(log[i, n])
        if action < CALL:
            cards += 1
        elif action < KNOCK:
            trump = NO_SUIT
    for seat in range(state[game + at.NUM_PLAYERS]):
        cards -= count(state[game + at.PLAYED + seat])
    if cards == 0 and state[game + at.LEGAL]:
        for seat in range(state[game + at.NUM_PLAYERS]):
            state[game + at.HAND + seat] |= state[game + at.PLAYED + seat]
        state[game + at.MOVES] = first
        start_round(state, game, trump)


def _replay(
    state: Buffer,
    game: int,
    i: int,
    log: Buffer,
    seats: Buffer,
    moves: Buffer,
    weights: Buffer,
    due: Buffer,
) -> None:
    """Make the move that is `due`, and go on to the next in which one of the seats had a choice."""
    answered = due[i] != WAIT
    due[i] = WAIT
    while weights[i] > 0 and state[game + at.MOVES] < moves[i]:
        action = action_of(log[i, state[game + at.MOVES]])
        chooses = has(seats[i], state[game + at.TURN]) and count(state[game + at.LEGAL]) > 1
        if chooses and not answered:
            due[i] = action
            return
        answered = False
        note_move(state, game, i, log, action)
        move(state, game, action)
