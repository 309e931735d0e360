"""Policy-based inference (Rebstock et al., arXiv 1905.10911): how well each sampled world explains
the way that the rivals have played.

At each of a rival's moves in this round the policy is asked, from that rival's own view, how often
it would have made it. Ours also passes over a move that too few worlds explain, since the rivals
may not play like the policy.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knockout_env import Agent, Batch, View
from knockout_env.agent import guarded, ready_agent
from knockout_env.game import Ints, check_rng
from knockout_env.game.rows import rows_of
from knockout_env.util import StrPath, instance_of, number

from .replaying import chances_of_choices, distinct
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
    view = instance_of("view", view, View)
    worlds = instance_of("worlds", worlds, Batch)
    each, spare = divmod(len(worlds), max(len(view), 1))
    if spare or (
        len(view) and not np.array_equal(worlds.view(slice(0, None, max(each, 1))).hand, view.hand)
    ):
        raise ValueError("the worlds must be those of sample_worlds(view, ...), with no move made")
    agent = ready_agent(policy, view.rules)
    return _weigh(view, worlds, agent, check_rng(rng), number("keep", keep, 0, 10**7))


def _weigh(
    view: View, worlds: Batch, policy: Agent, rng: np.random.Generator, keep: float
) -> Weights:
    each = len(worlds) // max(len(view), 1)
    game = np.arange(len(view)).repeat(each)
    rivals = ~(1 << view.seat[game])
    asked, answer = distinct(rows_of(worlds), game, rivals, policy)
    weights = np.ones((len(view), each))
    of_asked = np.ones(len(asked))
    replayed = worlds[asked], game[asked], rivals[asked]
    for chances in chances_of_choices(*replayed, of_asked, policy, rng):
        after = weights * chances[answer].reshape(weights.shape)
        if keep > 1:  # Russian roulette: faint worlds are dropped, and those kept make up for them
            floor = FAINT * after.max(axis=1, keepdims=True)
            lucky = rng.random(len(worlds))[asked[answer]].reshape(after.shape) * floor < after
            after = np.where(lucky, np.maximum(after, floor), 0)
        total = after.sum(axis=1)
        squares = (after**2).sum(axis=1)
        trusted = (total > 0) & (total**2 >= keep * squares * (1 - 1e-9))
        weights[trusted] = after[trusted] / total[trusted, None]
        of_asked[:] = weights.ravel()[asked]
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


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


class Belief(NamedTuple):
    """Weighted worlds for the games of a view. A game has as many as its evidence left."""

    worlds: Batch
    game: Ints  # (worlds,), in order
    weight: Weights  # (worlds,)


def believed_worlds(
    view: View,
    wanted: int,
    policy: Agent | BeliefFunction | None,
    rng: np.random.Generator,
    keep: float = 1,
) -> Belief:
    """Up to `wanted` worlds for each game, whose weights add up to 1.

    They are drawn from more and more as the round goes on.
    """
    each = wanted if policy is None else wanted * int(draws_for(view).max())
    worlds = sample_worlds(view, each, rng)
    weights = np.full((len(view), each), 1 / each)
    if isinstance(policy, Agent):
        weights = _weigh(view, worlds, policy, rng, keep)
    elif policy is not None:
        weights = _weigh_by(policy, view, worlds.copy())

    # Systematic resampling: a world is kept once, and weighs as often as it was drawn.
    marks = np.floor(
        weights.cumsum(axis=1).clip(max=1 - 1e-12) * wanted + rng.random((len(view), 1))
    )
    copies = np.diff(marks, axis=1, prepend=0).ravel()
    kept = np.flatnonzero(copies)
    return Belief(worlds[kept], kept // each, copies[kept] / wanted)


def rivals_moves(view: View) -> Ints:
    """(games, seats): each rival's moves in this round, forced or not. The viewer's count as 0."""
    moves: Ints = view.played.sum(axis=2)
    moves += view.caller[:, None] == np.arange(view.rules.num_players)
    moves[np.arange(len(view)), view.seat] = 0
    return moves


def draws_for(view: View) -> Ints:
    """(games,): worlds to draw for each one wanted, as a rival's move rules out about half."""
    return np.asarray(np.minimum(2 ** rivals_moves(view).sum(axis=1).clip(max=8), MOST_DRAWS))


def in_groups(view: View, wanted: int) -> Iterator[Ints]:
    """The games with a move to make, a few at a time, and those together that draw alike."""
    draws = np.where(view.done, 0, draws_for(view))
    for needed in np.unique(draws[draws > 0]):
        games = np.flatnonzero(draws == needed)
        size = max(WORLDS_AT_ONCE // (needed * wanted), 1)
        yield from np.split(games, range(size, len(games), size))
