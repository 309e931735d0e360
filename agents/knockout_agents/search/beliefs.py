"""Policy-based inference (Rebstock et al., arXiv 1905.10911): how well each sampled world explains
the way that the rivals have played.

A world is wound back to the start of the round and played again. At each of a rival's moves the
policy is asked, from that rival's own view, how often it would have made it. Ours also passes
over a move that too few worlds explain, since the rivals may not play like the policy.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knockout_env import Agent, Batch, View
from knockout_env.agent import guarded, has_probabilities, probabilities_of, ready_agent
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
    move,
    note_move,
    round_begins_at,
    run_per_game,
    start_round,
)
from knockout_env.core import layout as at
from knockout_env.game import Ints, check_rng
from knockout_env.game.rows import log_of, rows_of
from knockout_env.util import StrPath, instance_of, number

from .worlds import sample_worlds

Weights = NDArray[np.float64]
BeliefFunction = Callable[[View, Batch], ArrayLike]  # in place of `weigh_worlds`

WORLDS_AT_ONCE = 2**14
FAINT = 0.25  # of the likeliest world's weight
MOST_DRAWS = 16  # for each world that is wanted


def weigh_worlds(
    view: View, worlds: Batch, policy: StrPath | Agent, rng: np.random.Generator, keep: float = 1
) -> Weights:
    """(games, worlds each): the chance of each world from `sample_worlds`, if rivals play `policy`.

    Each row adds up to 1. A move is passed over if it would leave fewer than `keep` worlds' worth
    of weight, and so always if the policy would make it in none of them.
    """
    view, worlds = instance_of("view", view, View), instance_of("worlds", worlds, Batch)
    each, spare = divmod(len(worlds), max(len(view), 1))
    if spare or (
        len(view) and not np.array_equal(worlds.view(slice(0, None, max(each, 1))).hand, view.hand)
    ):
        raise ValueError("the worlds must be those of sample_worlds(view, ...), with no move made")
    agent, keep = ready_agent(policy, view.rules), number("keep", keep, 0, 10**7)
    return _weigh(view, worlds.copy(), agent, check_rng(rng), keep)


def _weigh(
    view: View,
    worlds: Batch,
    policy: Agent,
    rng: np.random.Generator,
    keep: float,
    true: bool = False,
) -> Weights:
    """This uses the worlds up. With `true`, each game's first world is the one that is real."""
    each = len(worlds) // max(len(view), 1)
    rows, log, viewers = rows_of(worlds), log_of(worlds), view.seat.repeat(each)
    weights, moves = np.ones((len(view), each)), rows[:, at.MOVES].copy()
    undeclared = not has_probabilities(policy)
    twin = np.arange(len(worlds)) if undeclared else _first_alike(rows, each)
    moves[twin != np.arange(len(worlds))] = 0  # only one of each kind is played again
    run_per_game(_rewind, rows, log)
    while True:
        due = np.full(len(worlds), WAIT)
        run_per_game(_replay, rows, log, viewers, moves, weights.reshape(-1), due)
        if not len(asked := np.flatnonzero(due != WAIT)):
            return np.asarray(weights / weights.sum(axis=1, keepdims=True))
        likely = np.ones(len(worlds))
        probabilities = probabilities_of(policy, worlds.view(asked), rng)
        likely[asked] = probabilities[np.arange(len(asked)), due[asked]]
        if true and undeclared:
            likely[::each] = 1  # its rng fell that way once, and need not again
        after = weights * likely[twin].reshape(weights.shape)
        if keep > 1:  # Russian roulette: faint worlds are dropped, and those kept make up for them
            floor = FAINT * after.max(axis=1, keepdims=True)
            lucky = rng.random(len(worlds))[twin].reshape(after.shape) * floor < after
            after = np.maximum(after, floor) * lucky
        total, squares = after.sum(axis=1), (after**2).sum(axis=1)
        trusted = (total > 0) & (total**2 >= keep * squares * (1 - 1e-9))
        weights[trusted] = after[trusted] / total[trusted, None]
        run_per_game(_play, rows, log, due)


def _weigh_by(beliefs: BeliefFunction, view: View, worlds: Batch) -> Weights:
    """Where it rules out all of a game's worlds, they stay alike."""
    shape = len(view), len(worlds) // len(view)
    weights = guarded("beliefs failed", lambda: np.array(beliefs(view, worlds), float))
    if weights.shape != shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"beliefs(view, worlds) must give finite weights, none negative, of the shape {shape}: "
            f"a row of worlds for each game. It gave the shape {weights.shape}"
        )
    weights[~weights.any(axis=1)] = 1
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _first_alike(rows: Rows, each: int) -> Ints:
    """(worlds,): its game's first world with the same hands. Late in a round, few differ."""
    key = np.arange(len(rows)) // each
    for seat in range(rows[:, at.NUM_PLAYERS].max(initial=0)):
        key = draw(draw(key, 0), rows[:, at.HAND + seat])
    _, first, kind = np.unique(key, return_index=True, return_inverse=True)
    return first[kind]


def _rewind(state: Buffer, game: int, i: int, log: Buffer) -> None:
    """Take back this round's moves, unless the log lacks some, as in an old pickle."""
    first, cards, trump = round_begins_at(state, game, i, log), 0, state[game + at.TRUMP]
    for n in range(first, state[game + at.MOVES]):
        cards += action_of(log[i, n]) < CALL
        if CALL <= action_of(log[i, n]) < KNOCK:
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
    viewers: Buffer,
    moves: Buffer,
    weights: Buffer,
    due: Buffer,
) -> None:
    """Go on to the next move in which a rival had a choice."""
    while weights[i] > 0 and state[game + at.MOVES] < moves[i]:
        action = action_of(log[i, state[game + at.MOVES]])
        if state[game + at.TURN] != viewers[i] and count(state[game + at.LEGAL]) > 1:
            due[i] = action
            return
        note_move(state, game, i, log, action)
        move(state, game, action)


def _play(state: Buffer, game: int, i: int, log: Buffer, actions: Buffer) -> None:
    if actions[i] != WAIT:
        note_move(state, game, i, log, actions[i])
        move(state, game, actions[i])


class Belief(NamedTuple):
    """Weighted worlds for the games of a view. A game has as many as its evidence left."""

    worlds: Batch
    game: Ints  # (worlds,), in order
    weight: Weights  # (worlds,), adding up to 1 in each game


def believed_worlds(
    view: View,
    wanted: int,
    policy: Agent | BeliefFunction | None,
    rng: np.random.Generator,
    keep: float = 1,
    truth: Batch | None = None,
) -> Belief:
    """Up to `wanted` worlds for each game, drawn from more and more as the round goes on.

    Given the `truth`, it is put among the draws. A weighted mean over the worlds then has no bias
    however few they are, since the true world is itself a draw from the belief.
    """
    each = wanted * (int(draws_for(view).max()) if policy is not None else 1)
    worlds = sample_worlds(view, each, rng)
    if truth is not None:
        worlds[::each] = truth
    weights = np.full((len(view), each), 1 / each)
    if isinstance(policy, Agent):
        weights = _weigh(view, worlds.copy(), policy, rng, keep, truth is not None)
    elif policy is not None:
        weights = _weigh_by(policy, view, worlds.copy())

    # Systematic resampling: a world is kept once, and weighs as often as it was drawn.
    marks = np.floor(
        weights.cumsum(axis=1).clip(max=1 - 1e-12) * wanted + rng.random((len(view), 1))
    )
    copies = np.diff(marks, axis=1, prepend=0).ravel()
    kept = np.flatnonzero(copies)
    return Belief(worlds[kept], kept // each, copies[kept] / wanted)


def draws_for(view: View) -> Ints:
    """(games,): worlds to draw for each one wanted, as a rival's move rules out about half."""
    played = view.played.sum(axis=2)
    moves = played.sum(axis=1) - played[np.arange(len(view)), view.seat]
    moves += (view.caller >= 0) & (view.caller != view.seat)
    return np.asarray(np.minimum(2 ** moves.clip(max=8), MOST_DRAWS))


def in_groups(view: View, wanted: int) -> Iterator[Ints]:
    """The games with a move to make, a few at a time, and those together that draw alike."""
    draws = draws_for(view) * view.action_mask().any(axis=1)
    for needed in np.unique(draws[draws > 0]):
        games, size = np.flatnonzero(draws == needed), max(WORLDS_AT_ONCE // (needed * wanted), 1)
        yield from np.split(games, range(size, len(games), size))
