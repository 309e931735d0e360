"""The moves by which the agents give up the most, as records."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from knockout_env import View
from knockout_env.core import RoundSetting
from knockout_env.core import layout as at
from knockout_env.formats import Mistake, record_of_mistake
from knockout_env.game import Floats, Game, Ints, Record
from knockout_env.game.rows import rows_of

from ..search.beliefs import weigh_worlds
from ..search.worlds import sample_worlds
from .extraction import PolicyExtraction
from .positions import Positions
from .realization import best_response, levels_of, regrets
from .rounds import start_row

WORLDS = 2000  # among which the rivals' hands are sought
ROUNDING = 1e-9  # a move that costs less is no mistake


class _Candidate(NamedTuple):
    regret: float  # its cost, times how often it is made in its round
    cost: float  # in the seat's chance to win
    round: RoundSetting
    turned_up: int
    plays: list[int]
    view: View
    own: int
    best: int


class Mistakes:
    """Keeps those that add most to the gain: how often a move is made, times what it costs.

    Of moves with equal figures, as in other suits and seats, it keeps one.
    """

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self._found = list[_Candidate]()

    def add(
        self, positions: Positions, plan: Floats, seat: int, values: Floats, share: float
    ) -> None:
        """`seat` counts from the opener, and `values` are its `best_response`."""
        if not self._wanted:
            return
        tree = positions.tree
        chances = best_response(tree, plan, seat, np.ones(tree.scores))  # of the deal and rivals
        for level in levels_of(tree, seat):
            regret = regrets(level, plan, values)
            worth = level.of(values)
            erring = np.flatnonzero(regret.max(axis=0) > ROUNDING * worth.max(axis=0))
            largest = regret.max(axis=0)[erring].astype(np.float32)
            states = erring[np.unique(largest, return_index=True)[1][-self._wanted :]]
            view = positions.view(level, states)
            actions = positions.actions(level, states)
            for n, plays in enumerate(positions.plays(level, states).tolist()):
                state = states[n]
                own = regret[:, state].argmax()
                best = worth[:, state].argmax()
                cost = (worth[best, state] - worth[own, state]) / level.of(chances)[own, state]
                where = positions.round, positions.turned_up, plays, view[n]
                moves = actions[[own, best], n].tolist()
                self._found.append(_Candidate(share * regret[own, state], cost, *where, *moves))

    def records(
        self, reach: Mapping[RoundSetting, float], seats: list[PolicyExtraction]
    ) -> list[Record]:
        """Each starts with the mistake's round, and stops before it. The costliest comes first."""

        def importance(one: _Candidate) -> tuple[np.float32, np.float32]:
            return np.float32(reach[one.round] * one.regret), np.float32(one.cost)

        kinds: dict[tuple[np.float32, np.float32], _Candidate] = {}
        for one in sorted(self._found, key=importance, reverse=True):
            if reach[one.round]:
                kinds.setdefault((np.float32(one.regret), np.float32(one.cost)), one)
        kept = list(kinds.values())[: self._wanted]
        return [_record(one, _AllSeats(seats)) for one in sorted(kept, key=lambda one: -one.cost)]


class _AllSeats:
    """All the seats' agents as one, for inferring their hands."""

    def __init__(self, seats: list[PolicyExtraction]) -> None:
        self._seats = seats
        self.exact = not any(seat.caveat for seat in seats)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        return np.asarray(self.probabilities(view).argmax(axis=1))

    def probabilities(self, view: View) -> Floats:
        given = np.zeros((len(view), view.rules.num_actions))
        for seat in np.unique(view.seat):
            given[view.seat == seat] = self._seats[seat].answers(view[view.seat == seat])
        return given


def _record(mistake: _Candidate, seats: _AllSeats) -> Record:
    """The rivals get hands with which they would have played as they did."""
    view = mistake.view
    rng = np.random.default_rng(0)
    worlds = sample_worlds(view, WORLDS, rng)
    row = rows_of(worlds)[weigh_worlds(view, worlds, seats, rng, keep=0).argmax()].tolist()
    hands = [row[at.HAND + seat] | row[at.PLAYED + seat] for seat in range(view.rules.num_players)]
    game = Game(view.rules, start_row(view.rules, mistake.round, mistake.turned_up, hands))
    for action in mistake.plays:
        game.play(action)
    return record_of_mistake(Mistake(game, mistake.own, mistake.best, mistake.cost, seats.exact))
