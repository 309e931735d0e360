"""Adding up shards, and reading matches and rankings from the sums."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

import numpy as np

from knockout_env import Rules
from knockout_env.game import Floats, Ints

from ..reports.results import Finishes, HeadToHead, Match, Payoffs, Rank, Rate
from . import statistics
from .control_variates import Moves
from .lineups import (
    Contrast,
    Lineup,
    Member,
    MixedTables,
    Schedule,
    lead_of,
    match_of,
    rotated,
    wins_of,
)
from .shards import Outcome, Shard, rivals_in_words
from .statistics import AdjustedScores, Scores

DEAL_GROUPS = 50  # wins are counted in groups of deals, for the ratings' bootstrap


class Tally:
    """If it is `rated`, it keeps what ratings need, in groups of that schedule's sittings."""

    def __init__(self, names: list[str], rules: Rules, rated: Schedule | None = None) -> None:
        self.names = names
        self.rules = rules
        self._rated = rated
        self.games = self._deals = 0
        self.plain: dict[Contrast, Scores] = defaultdict(partial(Scores, rules.num_players))
        self.adjusted: dict[Contrast, AdjustedScores] = {}
        self.overall = Scores(rules.num_players)  # the mean of the adjusted contrasts
        # By member, or by entrant at the mixed tables: (place, the round of the knock-out).
        shape = rules.num_players + 1, rules.hand_size + 1
        self._finishes: dict[Member | int, Ints] = defaultdict(lambda: np.zeros(shape, np.int64))
        self._beat = np.zeros((DEAL_GROUPS, len(names), len(names)))
        self._effort = np.zeros((len(names), 2))

    def add(self, shard: Shard, outcome: Outcome, guess: Sequence[float]) -> dict[Contrast, Floats]:
        """Returns the deals' adjusted scores. `guess` is a first one of the controls' weights."""
        schedule = shard.schedule
        players = self.rules.num_players
        won = (outcome.places == 1).sum(axis=2)
        wins: dict[Member, Ints] = {}
        for table, lineup in enumerate(schedule.lineups):
            for place in range(players if schedule.everyone else 1):
                member = Member(lineup, place)
                wins[member] = won[table, :, place]
                self._count(
                    member, outcome.places[table, ..., place], outcome.out_in[table, ..., place]
                )
        for contrast in {*(Contrast((member,)) for member in wins), *schedule.contrasts}:
            self.plain[contrast].add(contrast.of(wins))
        adjusted = {}
        for n, contrast in enumerate(schedule.adjusted):
            assert outcome.luck is not None
            total = self.adjusted.setdefault(contrast, AdjustedScores(players, guess))
            adjusted[contrast] = total.add_less_luck(contrast.of(wins), outcome.luck[:, n])
        if adjusted:
            self.overall.add(np.mean(list(adjusted.values()), axis=0))
        if self._rated:
            self._rate(shard, outcome, won, self._rated.sittings(shard.deals) % DEAL_GROUPS)
        self._effort[list(shard.entrants)] += outcome.effort
        self.games += shard.games
        self._deals = max(self._deals, shard.deals.stop)
        return adjusted

    def has(self, lineup: Lineup) -> bool:
        return Member(lineup) in self._finishes

    def match(self, lineup: Lineup, team: Sequence[int] = (), members: bool = False) -> Match:
        """How a line-up's first member did; and all its `members`, and a `team`, if wanted."""
        names = {"agent": self.names[lineup[0]], "against": rivals_in_words(lineup, self.names)}
        if not self.has(lineup):
            return cast(Match, names | {"win_rate": None, "ci95": None, "games": 0})
        shares = _shares(self._finishes[Member(lineup)])
        match = cast(Match, {**names, **self._win_rate(wins_of(lineup)), **shares})
        if members:
            match["lineup"] = [
                {"agent": self.names[entrant], **self._win_rate(wins_of(lineup, [place]))}
                for place, entrant in enumerate(lineup)
            ]
        if team:
            rate = self._win_rate(wins_of(lineup, team))
            match["team"] = {"members": list(team), "chance": len(team) / len(lineup), **rate}
        return match

    def payoffs(self, lineup: Lineup) -> Payoffs | None:
        """From the games of whichever rotation of it was played."""
        players = len(lineup)
        for turn in range(players):
            if self.has(played := rotated(lineup, turn)):
                rates = [
                    self._win_rate(wins_of(played, [(p - turn) % players])) for p in range(players)
                ]
                return {
                    "agents": [self.names[entrant] for entrant in lineup],
                    "win_rates": [rate["win_rate"] for rate in rates],
                    "ci95": [rate["ci95"] for rate in rates],
                    "games": rates[0]["games"],
                }
        return None

    def head_to_head(self, first: int, second: int) -> HeadToHead:
        players = self.rules.num_players
        names = self.names[first], self.names[second]
        lead = lead_of(match_of(first, second, players), match_of(second, first, players))
        result = statistics.head_to_head(self.plain[lead], *names)
        if lead in self.adjusted:
            result["adjusted"] = statistics.head_to_head(self.adjusted[lead], *names)
        return result

    def ranking(self) -> list[Rank]:
        """Every game counts towards a rating. The finishes are from mixed tables, if it had any."""
        finishes: dict[int, Ints] = {}
        for key, counts in self._finishes.items():
            entrant = key if isinstance(key, int) else key.lineup[key.place]
            if isinstance(key, int) or entrant not in self._finishes:
                finishes[entrant] = finishes.get(entrant, 0) + counts
        if not (seated := sorted(finishes)):
            return []
        beat = self._beat[:, seated][:, :, seated]
        return [
            {
                "agent": self.names[seated[n]],
                **rating,
                "seats_played": int(finishes[seated[n]].sum()),
                "at_mixed_tables": seated[n] in self._finishes,
                **_shares(finishes[seated[n]]),
            }
            for n, rating in statistics.ratings(beat, self._deals).items()
        ]

    def ms_per_move(self, other_effort: Mapping[int, Floats]) -> dict[str, float]:
        totals = [(its + other_effort.get(n, 0)).tolist() for n, its in enumerate(self._effort)]
        efforts = zip(self.names, totals, strict=True)
        return {name: 1000 * seconds / moves for name, (seconds, moves) in efforts if moves}

    def _win_rate(self, contrast: Contrast) -> Rate:
        rate = cast(Rate, statistics.win_rate(self.plain[contrast]))
        if contrast in self.adjusted:
            rate["adjusted"] = statistics.adjusted_rate(
                self.adjusted[contrast], self.plain[contrast]
            )
        return rate

    def _count(self, key: Member | int, places: Moves, out_in: Moves) -> None:
        counts = self._finishes[key]
        cells = np.ravel_multi_index((places.ravel(), out_in.ravel()), counts.shape)
        counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)

    def _rate(self, shard: Shard, outcome: Outcome, won: Ints, groups: Ints) -> None:
        seating = shard.seating()  # like `won`: (tables, deals, members)
        if isinstance(shard.schedule, MixedTables):
            for entrant in shard.entrants:
                its = np.broadcast_to((seating == entrant)[:, :, None], outcome.places.shape)
                self._count(entrant, outcome.places[its], outcome.out_in[its])
        if not shard.schedule.everyone:  # a match, whose other games all went to the table
            won = np.concatenate([won[..., :1], won.shape[2] - won[..., :1], 0 * won[..., 2:]], 2)
        # An entrant with two seats has two chances, so each of its wins counts half.
        alike = seating[..., None] == seating[..., None, :]
        share = 1 / alike.sum(axis=3)
        credit = (won * share)[..., None] * share[..., None, :] * ~alike
        cells = groups[:, None, None], seating[..., None], seating[..., None, :]
        np.add.at(self._beat, cells, credit)


def _shares(counts: Ints) -> Finishes:
    return {
        "places": (counts.sum(axis=1)[1:] / counts.sum()).tolist(),
        "knockout_rounds": (counts.sum(axis=0)[1:] / counts.sum()).tolist(),
    }
