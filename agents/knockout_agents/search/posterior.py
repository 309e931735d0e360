"""Drawing the worlds that a player must reckon with, if it knows just how its rivals play.

Unlike `beliefs`, this heeds every move. Few deals explain the moves of several rivals at once, so
they are taken one at a time, by sequential Monte Carlo: the worlds that explain one rival's moves
keep its hand, and the hands of those that are still to come are dealt again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knockout_env import Agent, Batch, View
from knockout_env.core import Rows
from knockout_env.game import Bools, Floats, Ints
from knockout_env.game.rows import backend_of, batch_of, log_of, rows_of

from .beliefs import Belief, rivals_moves
from .replaying import chances_of_choices, distinct
from .worlds import dealt_again

MOST_DRAWS = 32  # for each world that is wanted, and each rival
MOST_WANTED = 1024  # in one game at once
DRAWS_AT_ONCE = 2**16


class Particles(NamedTuple):
    """Weighted worlds of several games."""

    rows: Rows
    game: Ints  # (worlds,), rising
    weight: Floats  # (worlds,)

    def at(self, chosen: Bools | Ints) -> "Particles":
        return Particles(self.rows[chosen], self.game[chosen], self.weight[chosen])


class Posterior:
    """For the games of a view. It learns where few deals fit, and there draws more."""

    def __init__(self, view: View, policy: Agent, rng: np.random.Generator) -> None:
        self._view = view
        self._policy = policy
        self._rng = rng
        # Each is (games, seats). The first guess is that a move rules out half of the deals.
        self._has_moved = (rivals_moves(view) > 0) | view.dogs  # a dog may have knocked
        self._has_moved[np.arange(len(view)), view.seat] = False
        self._drawn = 2.0 ** rivals_moves(view).clip(max=3)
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
            particles = self._particles(games[some], draws[games[some]], true_rows)
            rows, game, weight = _thinned(particles, wanted, self._rng)
            yield Belief(self._batch(rows, games[some[game]]), some[game], weight)

    def _particles(self, games: Ints, draws: Ints, truth: Rows | None) -> Particles:
        """Worlds that fit. There is a stage for each rival that has moved, with its own `draws`."""
        has_moved = self._has_moved[games]
        stages = np.maximum(has_moved.sum(axis=1), 1)
        in_order = np.argsort(~has_moved, axis=1, kind="stable")  # those that have moved first
        each = np.arange(len(games))
        particles = Particles(rows_of(self._view)[games], each, np.ones(len(games)))
        known = np.zeros(len(games), np.int64)  # the seats whose hands have been weighed
        finished = []
        for stage in range(stages.max(initial=1)):
            rival = in_order[:, stage]
            watched = np.where(has_moved[each, rival], 1 << rival, 0)
            children = _children(particles, draws[each, rival], self._rng)
            rows = dealt_again(particles.rows, known[particles.game], children, self._rng)
            particles = self._weighed(rows, particles.game.repeat(children), games, watched, truth)
            np.add.at(
                self._drawn, (games, rival), np.bincount(particles.game, minlength=len(games))
            )
            np.add.at(self._fitted, (games, rival), _worth(particles, len(games)))
            known |= watched

            fits = particles.weight > 0
            is_last = stages[particles.game] == stage + 1
            finished.append(particles.at(fits & is_last))
            particles = particles.at(fits & ~is_last)
        particles = Particles(*map(np.concatenate, zip(*finished, strict=True)))
        return particles.at(np.argsort(particles.game, kind="stable"))

    def _weighed(
        self, rows: Rows, game: Ints, games: Ints, watched: Ints, truth: Rows | None
    ) -> Particles:
        """The worlds and the true ones, by the chance that the `watched` play as they did."""
        if truth is None:
            return Particles(rows, game, self._likelihood(rows, games[game], watched[game]))
        present, firsts = np.unique(game, return_index=True)
        rows = np.insert(rows, firsts, truth[present], axis=0)
        game = np.insert(game, firsts, present)
        weight = self._likelihood(rows, games[game], watched[game])
        true = firsts + np.arange(len(firsts))
        weight[true[weight[true] == 0]] = 1  # an rng fell that way once, and need not again
        return Particles(rows, game, weight)

    def _likelihood(self, rows: Rows, game: Ints, seats: Ints) -> Floats:
        asked, answer = distinct(rows, game, seats, self._policy)
        replayed = self._batch(rows[asked], game[asked]), game[asked], seats[asked]
        chance = np.ones(len(asked))
        for of_move in chances_of_choices(*replayed, chance, self._policy, self._rng):
            chance *= of_move
        return chance[answer]

    def _batch(self, rows: Rows, games: Ints) -> Batch:
        view = self._view
        return batch_of(rows, log_of(view)[games], view.rules, backend=backend_of(view).name)


def _worth(particles: Particles, games: int = 0) -> Floats:
    """(games,): the effective sample size, which is how many equal worlds would tell as much."""
    _, game, weight = particles
    squares = np.bincount(game, weight**2, games)
    return np.bincount(game, weight, games) ** 2 / np.where(squares > 0, squares, 1)


def _running_shares(particles: Particles) -> Floats:
    """(worlds,): they rise by 1 over the worlds of each game that has any."""
    _, game, weight = particles
    return np.cumsum(weight / np.bincount(game, weight)[game])


def _children(particles: Particles, draws: Ints, rng: np.random.Generator) -> Ints:
    """(worlds,): how many of its game's independent `draws` (games,) fall on each."""
    present, firsts, sizes = np.unique(particles.game, return_index=True, return_counts=True)
    of_game = np.arange(len(present)).repeat(draws[present])
    picks = _running_shares(particles).searchsorted(of_game + rng.random(len(of_game)))
    picks = picks.clip(firsts[of_game], (firsts + sizes - 1)[of_game])  # against rounding
    return np.bincount(picks, minlength=len(particles.game))


def _thinned(particles: Particles, wanted: int, rng: np.random.Generator) -> Particles:
    """Up to `wanted` a game, by systematic resampling."""
    marks = np.floor(_running_shares(particles) * wanted + rng.uniform(1e-6, 1 - 1e-6))
    shares = np.diff(marks, prepend=0) / wanted
    kept = particles._replace(weight=shares).at(shares > 0)
    return kept._replace(weight=kept.weight * _worth(kept)[kept.game])
