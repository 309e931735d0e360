"""Where a learner and its team sit, for the one-seat envs and for training against opponents.

A line-up is the learner, at place 0, and then its opponents in the order of play.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agent.protocol import Agent
from ..agent.seating import one_for_each_seat, ready_opponents
from ..core import LEARNER, below
from ..game.rules import Rules, checked_team
from ..game.view import Ints
from ..util.checks import whole_number
from ..util.files import StrPath

Opponents = StrPath | Agent | Sequence[StrPath | Agent]


class Seating:
    """With no `seat`, each game's seed draws one. The `team` lists places in the line-up."""

    def __init__(
        self, rules: Rules, seat: int | None = 0, team: Sequence[int] | None = None
    ) -> None:
        self.rules = rules
        last = rules.num_players - 1
        self.seat = None if seat is None else whole_number("seat", seat, 0, last)
        self.team = [0] if team is None else checked_team(team, rules)
        seats = np.arange(rules.num_players)
        self.places_by_learner = (seats - seats[:, None]) % rules.num_players
        self._partners = [np.roll(seats, -place) for place in self.team]

    def learner(self, seeds: Ints) -> Ints:
        """(games,): its seat in the games that have these seeds."""
        return self.drawn_seats(seeds) if self.seat is None else np.full(len(seeds), self.seat)

    def drawn_seats(self, seeds: Ints) -> Ints:
        return np.asarray(below(self.rules.num_players, seeds, LEARNER))

    def places(self, seeds: Ints) -> Ints:
        """(games, players): each seat's place in the line-up."""
        return self.places_by_learner.take(self.learner(seeds), 0)

    def lineup(self, opponents: Opponents, first_key: int = 1) -> tuple[dict[int, Agent], Ints]:
        """The opponents under new keys, and the key at each place, which is 0 for the learner."""
        agents = dict(enumerate(ready_opponents(opponents, self.rules), first_key))
        return agents, np.array([0, *one_for_each_seat(list(agents), self.rules)])

    def for_team(self, by_seat: NDArray[Any]) -> NDArray[Any]:
        """(games, players): the sum over the team of a learner in each seat. For flags, any."""
        return reduce(np.add, [by_seat.take(seats, axis=1) for seats in self._partners])
