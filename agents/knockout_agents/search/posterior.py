"""Drawing the worlds that a player must reckon with, if it knows just how its rivals play.

Unlike `beliefs`, this heeds every move. Few deals explain the moves of several rivals at once, so
they are taken one at a time, by sequential Monte Carlo: the worlds that explain one rival's moves
keep its hand, and the hands of those that are still to come are dealt again.
"""

from collections.abc import Iterator

import numpy as np

from knockout_env import Agent, Batch, View
from knockout_env.core import Rows
from knockout_env.game import Floats, Ints
from knockout_env.game.rows import backend_of, batch_of, log_of, rows_of

from .beliefs import Belief, moves_made
from .replaying import chances_of_choices, first_alike
from .worlds import dealt_again

MOST_DRAWS = 32  # for each world that is wanted, and each rival
MOST_WANTED = 1024  # in one game at once
DRAWS_AT_ONCE = 2**16


class Posterior:
    """For the games of a view. It learns where few deals fit, and there draws more."""

    def __init__(self, view: View, policy: Agent, rng: np.random.Generator) -> None:
        self._view = view
        self._policy = policy
        self._rng = rng
        # Each is (games, seats). The first guess is that a move rules out half of the deals.
        self._has_moved = (moves_made(view) > 0) | view.dogs  # a dog may have knocked
        self._has_moved[np.arange(len(view)), view.seat] = False
        self._drawn = 2.0 ** moves_made(view).clip(max=3)
        self._fitted = np.ones_like(self._drawn)

    def worlds(self, games: Ints, wanted: int, truth: Batch | None = None) -> Iterator[Belief]:
        """Up to `wanted` worlds for each of the `games`, which may repeat, some games at a time.

        A belief's `game` is a place in `games`, and a game has no worlds if none was found to fit.
        Its weights add up to the number of equal worlds that they are worth.

        The `truth`, with a world for each of the `games`, is put among the draws at every stage.
        A weighted mean then has no bias however few worlds fit, since the true world is itself a
        draw from the posterior. That is conditional SMC (Andrieu, Doucet and Holenstein, 2010).
        """
        draws = np.ceil(wanted * np.clip(self._drawn / self._fitted, 1, MOST_DRAWS)).astype(int)
        parts = draws[games].max(axis=1).cumsum() // DRAWS_AT_ONCE
        for some in np.split(np.arange(len(games)), np.flatnonzero(np.diff(parts)) + 1):
            true_rows = None if truth is None else rows_of(truth)[some]
            rows, game, weight = self._particles(games[some], draws[games[some]], true_rows)
            kept, weight = _thinned(game, weight, wanted, self._rng)
            place = some[game[kept]]
            yield Belief(self._batch(rows[kept], games[place]), place, weight)

    def _particles(self, games: Ints, draws: Ints, truth: Rows | None) -> tuple[Rows, Ints, Floats]:
        """Worlds, the place of each one's game in rising order, and weights above 0."""
        rows = rows_of(self._view)[games]
        game = np.arange(len(games))
        weight = np.ones(len(games))
        known = np.zeros(len(games), np.int64)  # the rivals whose hands have been weighed
        has_moved = self._has_moved[games]
        order = np.argsort(~has_moved, axis=1, kind="stable")
        stages = np.maximum(has_moved.sum(axis=1), 1)
        finished = []
        for stage in range(stages.max(initial=1)):
            rival = order[:, stage]
            tries = draws[np.arange(len(games)), rival]
            children = _children(game, weight, tries, self._rng)
            rows = dealt_again(rows, known[game], children, self._rng)
            game = game.repeat(children)
            firsts = np.flatnonzero(np.diff(game, prepend=-1))
            if truth is not None:
                rows = np.insert(rows, firsts, truth[game[firsts]], axis=0)
                game = np.insert(game, firsts, game[firsts])
                firsts += np.arange(len(firsts))

            watched = np.where(has_moved.any(axis=1), 1 << rival, 0)
            weight = self._likelihood(rows, games[game], watched[game])
            if truth is not None:  # an rng fell that way once, and need not again
                weight[firsts] = np.where(weight[firsts] > 0, weight[firsts], 1)
            np.add.at(self._drawn, (games[game[firsts]], rival[game[firsts]]), tries[game[firsts]])
            np.add.at(self._fitted, (games, rival), _worth(game, weight, len(games)))
            known |= watched

            done = (weight > 0) & (stages[game] == stage + 1)
            going = (weight > 0) & ~done
            finished.append((rows[done], game[done], weight[done]))
            rows, game, weight = rows[going], game[going], weight[going]
        rows, game, weight = map(np.concatenate, zip(*finished, strict=True))
        by_game = np.argsort(game, kind="stable")
        return rows[by_game], game[by_game], weight[by_game]

    def _likelihood(self, rows: Rows, games: Ints, seats: Ints) -> Floats:
        """(worlds,): the chance that the seats play as they did."""
        twin = first_alike(rows, games, seats, self._policy)
        asked = np.flatnonzero((twin == np.arange(len(rows))) & (seats != 0))
        worlds = self._batch(rows[asked], games[asked])
        chance = np.ones(len(asked))
        for of_move in chances_of_choices(worlds, seats[asked], chance, self._policy, self._rng):
            chance *= of_move
        likelihood = np.ones(len(rows))
        likelihood[asked] = chance
        return likelihood[twin]

    def _batch(self, rows: Rows, games: Ints) -> Batch:
        view = self._view
        return batch_of(rows, log_of(view)[games], view.rules, backend=backend_of(view).name)


def _worth(game: Ints, weight: Floats, games: int) -> Floats:
    """(games,): the effective sample size, which is how many equal worlds would tell as much."""
    squares = np.bincount(game, weight**2, games)
    return np.bincount(game, weight, games) ** 2 / np.where(squares > 0, squares, 1)


def _running_shares(game: Ints, weight: Floats) -> Floats:
    """(worlds,): they rise by 1 over the worlds of each game that has any."""
    return np.cumsum(weight / np.bincount(game, weight)[game])


def _children(game: Ints, weight: Floats, draws: Ints, rng: np.random.Generator) -> Ints:
    """(worlds,): how many of its game's independent `draws` (games,) fall on each."""
    present, firsts, sizes = np.unique(game, return_index=True, return_counts=True)
    of_game = np.arange(len(present)).repeat(draws[present])
    picks = _running_shares(game, weight).searchsorted(of_game + rng.random(len(of_game)))
    picks = picks.clip(firsts[of_game], (firsts + sizes - 1)[of_game])  # against rounding
    return np.bincount(picks, minlength=len(game))


def _thinned(
    game: Ints, weight: Floats, wanted: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Systematic resampling: the worlds that are kept, up to `wanted` a game, and their weights."""
    marks = np.floor(_running_shares(game, weight) * wanted + rng.uniform(1e-6, 1 - 1e-6))
    copies = np.diff(marks, prepend=0)
    kept = np.flatnonzero(copies)
    worth = _worth(game[kept], copies[kept], 0)
    return kept, copies[kept] / wanted * worth[game[kept]]
