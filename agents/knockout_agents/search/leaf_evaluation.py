"""Leaf evaluation: playing to the end of a round, and what that end is worth to each seat."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knockout_env import Agent, Batch
from knockout_env.agent import ask, guarded
from knockout_env.core import (
    MAX_SEATS,
    RANKS,
    WAIT,
    Buffer,
    Float,
    Seats,
    count,
    end_round,
    has,
    is_over,
    lowest,
    move,
    next_round,
    note_move,
    possible_callers,
    round_result,
    run_per_game,
)
from knockout_env.core import layout as at
from knockout_env.game import Bools, Ints
from knockout_env.game.rows import log_of, rows_of

from ..bots.greedy import greedy_move

TABLE = RANKS, MAX_SEATS + 1  # the shape of round values
DOG_SHARE = 0.4  # a dog's chance to win, roughly, as a part of an average player's

Values = NDArray[np.float64]  # see `round_values`
# Or each seat's chance to win (games, players), in games whose next round has just been dealt.
ValueFunction = Callable[[Batch], ArrayLike]
# Who is safe, who may call and who becomes a dog, and then what each of those is worth.
Leaf = tuple[Seats, Seats, Seats, Float, Float, Float]


def play_greedily(state: Buffer, game: int) -> None:
    """Everyone plays greedily to the end of the round."""
    while state[game + at.TRICKS_LEFT]:
        move(state, game, greedy_move(state, game))


def evaluate_leaf(state: Buffer, game: int, values: Buffer) -> Leaf:
    """After the last trick. In a game that a forfeit stopped, those still in share the win."""
    safe, dogs, goes_on = round_result(state, game)
    if is_over(state, game):
        safe = state[game + at.ALIVE]
        goes_on = False
    left = count(safe)
    if not goes_on:
        return safe, 0, 0, 1 / left, 0.0, 0.0
    tied = possible_callers(state, game)
    dog = DOG_SHARE / (left + count(dogs))
    rest = 1 - dog * count(dogs)
    caller = rest * values[state[game + at.HAND_SIZE] - 1, left]
    other = (rest - caller) / (left - 1)
    return safe, tied, dogs, other, (caller - other) / count(tied), dog


def chance_to_win(leaf: Leaf, seat: int) -> Float:
    safe, tied, dogs, for_safety, for_the_call, for_a_dog = leaf
    chance = for_safety if has(safe, seat) else 0.0
    if has(tied, seat):
        chance += for_the_call
    if has(dogs, seat):
        chance += for_a_dog
    return chance


def survives(leaf: Leaf, seat: int) -> Float:
    return has(leaf[0] | leaf[2], seat)


def advance(
    batch: Batch, actions: Ints, values: Values | ValueFunction, deal: bool = False
) -> tuple[Bools, NDArray[np.float64]]:
    """Make moves that are legal or WAIT, and then any forced ones.

    Returns where the round has ended (games,), and there each seat's chance to win (games,
    players). Unless the next round is to be dealt, such a game must not be stepped again.
    """
    ended = np.zeros(len(batch), np.bool_)
    chances = np.zeros((len(batch), batch.rules.num_players))
    table = np.zeros(TABLE) if callable(values) else values
    deal = deal or callable(values)
    run_per_game(_advance, rows_of(batch), log_of(batch), actions, table, deal, ended, chances)
    if callable(values) and (dealt := ended & ~batch.done).any():
        chances[dealt] = _estimated(values, batch[dealt])
    return ended, chances


def _estimated(values: ValueFunction, games: Batch) -> NDArray[np.float64]:
    """Above 0 for just the seats that are still in, as with a table."""
    alive = games.alive
    chances = guarded("values failed", lambda: np.asarray(values(games), float))
    if chances.shape != alive.shape or not ((chances >= 0) & (chances <= 1))[alive].all():
        raise ValueError(
            f"values(batch) must give chances from 0 to 1, of the shape {alive.shape}: one for "
            f"each game and seat. It gave the shape {chances.shape}"
        )
    return np.where(alive, np.maximum(chances, np.finfo(float).tiny), 0)


def _advance(
    state: Buffer,
    game: int,
    i: int,
    log: Buffer,
    actions: Buffer,
    values: Buffer,
    deal: bool,
    ended: Buffer,
    chances: Buffer,
) -> None:
    action = actions[i]
    while action != WAIT or count(state[game + at.LEGAL]) == 1:
        action = lowest(state[game + at.LEGAL]) if action == WAIT else action
        note_move(state, game, i, log, action)
        move(state, game, action)
        action = WAIT
    if state[game + at.TRICKS_LEFT] == 0:
        ended[i] = True
        leaf = evaluate_leaf(state, game, values)
        for seat in range(chances.shape[1]):
            chances[i, seat] = chance_to_win(leaf, seat)
        if deal and not is_over(state, game) and end_round(state, game):
            next_round(state, game)


def play_rounds(
    batch: Batch,
    agent: Agent,
    rng: np.random.Generator,
    values: Values | ValueFunction,
    first: Ints | None = None,
) -> NDArray[np.float64]:
    """`rollout`, which uses the batch up, and may be given a legal first move for each game."""
    chances = np.empty((len(batch), batch.rules.num_players))
    games = np.arange(len(batch))
    actions = np.full(len(batch), WAIT) if first is None else first
    while True:
        ended, worth = advance(batch, actions, values)
        if ended.any():
            chances[games[ended]] = worth[ended]
            batch = batch[~ended]
            games = games[~ended]
        if not len(games):
            return chances
        actions = ask(agent, batch.view(), rng)
