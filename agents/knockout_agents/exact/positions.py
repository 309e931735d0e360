"""A tree's information states as ordinary views, just as a game would show them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from knockout_env import Batch, Rules, View
from knockout_env.core import (
    ALL_CARDS,
    CALL,
    DECK,
    KNOCK,
    NO_SUIT,
    RANKS,
    Buffer,
    Cards,
    Int,
    Log,
    NumpyBackend,
    RoundSetting,
    Rows,
    move,
    note_move,
    setting_of,
)
from knockout_env.core import layout as at
from knockout_env.game import Ints
from knockout_env.game.rows import blank_log, choose_backend, log_of, rows_of, view_of

from .rounds import start_row
from .tree import Level, Tree, legal_moves

GAMES_FOR_PASTS = 8192
PAST = [at.FIRST_TURNED_UP, at.OUT_IN, at.MOVES]  # what a row keeps of earlier rounds


class Pasts(NamedTuple):
    """Ways in which the earlier rounds may have gone."""

    columns: Ints  # (pasts, PAST)
    log: Log  # (pasts, the longest game)


@lru_cache(maxsize=8)
def pasts_of(rules: Rules) -> dict[RoundSetting, Pasts]:
    """For each later round, those of some random games that came to it."""
    games = Batch(GAMES_FOR_PASTS, seed=0, **vars(rules))
    rng = np.random.default_rng(0)
    starts = []
    while not games.done.all():
        starts.append(games[rows_of(games)[:, at.TRUMP] == NO_SUIT])
        games.step(games.random_actions(rng))
    rows, log = (np.concatenate([part(one) for one in starts]) for part in (rows_of, log_of))
    rounds, which = np.unique(np.transpose(setting_of(rows.T, 0)), axis=0, return_inverse=True)
    return {
        RoundSetting(*round): Pasts(rows[which == n][:, PAST], log[which == n])
        for n, round in enumerate(rounds.tolist())
    }


class Positions:
    """A tree's states in one real round: its opener is the tree's seat 0, and `suit` its clubs."""

    def __init__(self, rules: Rules, tree: Tree, round: RoundSetting, suit: int) -> None:
        self.rules = rules
        self.tree = tree
        self.round = round
        self._shift = RANKS * suit
        self.turned_up = self._rotated(tree.turned_up)
        self.pasts = None if tree.turned_up else pasts_of(rules)[round]
        self._names: Ints = np.r_[np.roll(np.arange(DECK), -self._shift), CALL : KNOCK + 1]
        self._nodes: dict[int, tuple[Rows, Log]] = {}

    def seat(self, level: Level) -> int:
        return int(level.seat + self.round.opener) % self.rules.num_players

    def actions(self, level: Level, states: Ints) -> Ints:
        """(choices, states)"""
        return self._names.take(level.actions.take(states, 1))

    def plays(self, level: Level, states: Ints) -> Ints:
        """(states, moves): the round so far."""
        return self._names.take(level.plays[level.node[states]])

    def view(self, level: Level, states: Ints, past: Ints | None = None) -> View:
        """Some of a level's states, each after one of `pasts`, or else after the first."""
        rows, log = self._at_nodes(level)
        nodes = level.node[states]
        rows = rows.take(nodes, 0)
        log = log.take(nodes, 0)
        rows[:, at.HAND + self.seat(level)] = hand = self._rotated(level.hand[states])
        rows[:, at.LEGAL] = legal_moves(rows, np.arange(len(rows)), hand)
        if self.pasts:
            past = np.zeros_like(states) if past is None else past
            made = log[:, : level.plays.shape[1]]
            log = self.pasts.log[past]
            rows[:, PAST] = self.pasts.columns[past]
            np.put_along_axis(log, rows[:, [at.MOVES]] + np.arange(made.shape[1]), made, axis=1)
            rows[:, at.MOVES] += made.shape[1]
        return view_of(rows, log, self.rules, choose_backend("auto"))

    def _at_nodes(self, level: Level) -> tuple[Rows, Log]:
        if level.first not in self._nodes:
            start = start_row(self.rules, self.round, self.turned_up)
            nodes = len(level.plays)
            rows = np.tile(start, (nodes, 1))
            log = blank_log(self.rules, nodes)
            for actions in self._names.take(level.plays).T:
                NumpyBackend().run(_log_and_move, rows, log, actions)
            self._nodes[level.first] = rows, log
        return self._nodes[level.first]

    def _rotated(self, cards: Cards) -> Cards:
        return (cards << self._shift | cards >> DECK - self._shift) & ALL_CARDS


def _log_and_move(state: Buffer, game: Int, i: Int, log: Buffer, actions: Buffer) -> None:
    note_move(state, game, i, log, actions[i])
    move(state, game, actions[i])
