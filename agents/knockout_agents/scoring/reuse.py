"""Which stored games may be used again.

No key can see all that decides an agent's moves. So before the games that an entrant played in an
earlier run are used, it is asked for some hundreds of its choices again.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from knockout_env import __version__
from knockout_env.agent import TIME_LIMIT, Players
from knockout_env.game import Floats, Ints, brief

from .referee import Referee
from .shards import CHECKED_DEALS, Games, Outcome, Shard
from .store import FORMAT, Row, Store

CHOICES_TO_REPEAT = 300

Period = tuple[int, str]  # an entrant, as it was in one run


class Changed(Exception):
    """An entrant did not repeat its moves, so the contest must be counted again without those."""


class Reuse:
    def __init__(self, store: Store, identities: Mapping[int, str], trusting: bool) -> None:
        self.changed: set[Period] = set()
        self.effort: dict[int, Floats] = defaultdict(lambda: np.zeros(2))  # of the checks
        self._store = store
        self._identities = identities
        self._trusting = trusting
        self._repeated = Counter[Period]()

    def with_known(self, shard: Shard, players: Players) -> tuple[Shard, list[Ints]]:
        """The shard with its stored stints, and the seating of each that is from an earlier run."""
        known = {}
        earlier = []
        for table, seating in enumerate(shard.seating()):
            to_check: dict[Period, dict[range, Games]] = defaultdict(dict)
            for stint in shard.stints:
                its_seating = seating[shard.within(stint)]
                seated = set(its_seating.ravel().tolist())
                key = self._key(shard, table, stint, its_seating)
                if not (row := self._row(key, seated, shard)):
                    continue
                known[table, stint] = row.games
                if row.run != self._store.run:
                    earlier.append(its_seating)
                    for entrant in () if self._trusting else sorted(seated):
                        to_check[entrant, row.run][stint] = row.games
            for period, games in to_check.items():
                self._check(period, games, shard, table, players)
        return replace(shard, known=known), earlier

    def keep(self, shard: Shard, outcome: Outcome) -> None:
        def new_stints() -> Iterator[tuple[str, Games]]:
            for table, seating in enumerate(shard.seating()):
                for stint in shard.missing(table):
                    deals = shard.within(stint)
                    games = Games(*(array[table, deals] for array in outcome[:3]))
                    yield self._key(shard, table, stint, seating[deals]), games

        self._store.add(new_stints(), shard.time_limit or TIME_LIMIT)

    def _row(self, key: str, seated: set[int], shard: Shard) -> Row | None:
        for row in self._store.rows(key, shard.time_limit or TIME_LIMIT):
            if not any((entrant, row.run) in self.changed for entrant in seated):
                return row
        return None

    def _check(
        self, period: Period, stored: dict[range, Games], shard: Shard, table: int, players: Players
    ) -> None:
        entrant, _ = period
        for sample in _samples(list(stored)):
            if self._repeated[period] >= CHOICES_TO_REPEAT:
                return
            referee = Referee(shard, table, sample, players)
            moves = np.concatenate([stored[stint].moves for stint in sample])
            if (choices := referee.choices_repeated(entrant, moves)) is None:
                self.changed.add(period)
                raise Changed
            self._repeated[period] += choices
            self.effort[entrant] += referee.effort.sum(axis=0)

    def _key(self, shard: Shard, table: int, stint: range, seating: Ints) -> str:
        """Entrants go by their identities, and not by their names or numbers."""
        numbers = seating.ravel().tolist()
        order = {number: place for place, number in enumerate(dict.fromkeys(numbers))}
        facts = {
            "format": FORMAT,
            "release": __version__,
            "rules": brief(shard.rules),
            "seed": shard.seed,
            "deals": [stint.start, stint.stop],
            "new deals": shard.schedule.has_new_deals(table),
            "entrants": [self._identities[number] for number in order],
            "seating": [order[number] for number in numbers],
            "match": shard.schedule.is_match(table),
            "quick": shard.quick,
        }
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _samples(stints: Sequence[range]) -> Iterator[list[range]]:
    """A few deals at a time, so that a costly agent is asked little more than is needed."""
    sample: list[range] = []
    for stint in stints:
        sample.append(stint)
        if sum(map(len, sample)) >= CHECKED_DEALS or stint == stints[-1]:
            yield sample
            sample = []
