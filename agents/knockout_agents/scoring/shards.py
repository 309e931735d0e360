"""A shard is some deals, each played once for every rotation of the seats.

What a shard returns depends on nothing but the shard, so it can be played anywhere. It is made of
stints. A stint is a few deals with random numbers of their own, so its games are the same in any
shard, and a store can keep it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from knockout_env import Rules
from knockout_env.agent import MOST_HOSTS, Entrant
from knockout_env.game import Floats, Game, Ints, Record, family_seed, record_of

from .control_variates import Moves
from .lineups import Lineup, MixedTables, Schedule

USUAL_GAMES = 512  # for each line-up of a quick shard at first, and enough to judge luck by
MOST_GAMES = 4096  # with more, the games no longer fit in a processor's cache
MOST_SLOW_GAMES = 1024
CHECKED_DEALS = 15  # played again at a time, to check a store
NEW_DEALS = 2**40  # where they are numbered from, beyond the reach of any contest


class Games(NamedTuple):
    """Those of one table."""

    places: Moves  # (deals, rotations, members), final for the members that count
    out_in: Moves  # the same: the round, or 0
    moves: Moves  # (deals, rotations, moves), padded with -1. None are kept unless they are needed


class Outcome(NamedTuple):
    places: Moves  # these three are as in `Games`, with an axis of tables in front
    out_in: Moves
    moves: Moves
    luck: Floats | None  # (deals, adjusted contrasts, controls), if the shard judges its own
    effort: Floats  # (entrants, 2): seconds and moves


@dataclass(frozen=True)
class Shard:
    schedule: Schedule
    stints: Sequence[range]
    entrants: Mapping[int, Entrant]  # by their number in the contest
    rules: Rules
    seed: int
    time_limit: float | None
    quick: bool  # so are all the entrants of the schedule
    kept: bool  # the games are played to their ends, and their moves come back
    known: Mapping[tuple[int, range], Games] = field(default_factory=dict)  # by table and stint

    @property
    def deals(self) -> range:
        return range(self.stints[0].start, self.stints[-1].stop)

    @property
    def games(self) -> int:
        return len(self.deals) * self.rules.num_players * self.schedule.tables

    @property
    def judges_luck(self) -> bool:
        """Luck is judged against other deals, so that of a small shard is left for later."""
        enough = len(self.deals) >= USUAL_GAMES // self.rules.num_players
        return bool(self.schedule.adjusted) and (self.quick or enough)

    def missing(self, table: int) -> list[range]:
        return [stint for stint in self.stints if (table, stint) not in self.known]

    def within(self, stint: range) -> slice:
        """Where its deals are among the shard's."""
        return slice(stint.start - self.deals.start, stint.stop - self.deals.start)

    def seeds(self, table: int) -> Ints:
        """(deals,)"""
        first = NEW_DEALS if self.schedule.has_new_deals(table) else 0
        return np.asarray(family_seed(self.seed, first + np.array(self.deals)))

    def seating(self) -> Ints:
        """(tables, deals, members)"""
        return self.schedule.seating(self.deals)


def by_seat(by_member: Ints) -> Ints:
    """(deals, members) -> (games, seats), with a game for each rotation of each deal."""
    seats = np.arange(by_member.shape[1])
    return by_member[:, (seats - seats[:, None]) % len(seats)].reshape(-1, len(seats))


def by_member(by_seat: Ints) -> Ints:
    """(games, seats) -> (deals, rotations, members)"""
    seats = np.arange(by_seat.shape[1])
    rotations = seats[:, None]
    by_rotation = by_seat.reshape(-1, len(seats), len(seats))
    return by_rotation[:, rotations, (rotations + seats) % len(seats)]


def cut(whole: Shard) -> Iterator[Shard]:
    """A whole schedule's shards. Its stints do not depend on how many deals follow them."""
    for stints in _quick_shards(whole) if whole.quick else _slow_shards(whole):
        shard = replace(whole, stints=stints)
        seated = np.unique(shard.seating()).tolist()
        yield replace(shard, entrants={number: whole.entrants[number] for number in seated})


def _quick_shards(whole: Shard) -> Iterator[list[range]]:
    """The first deals are few and come soon, and the rest many."""
    least = USUAL_GAMES // whole.rules.num_players
    pairs_of_tables = -(-whole.schedule.tables // 2)
    most = least * max(MOST_GAMES // pairs_of_tables // USUAL_GAMES, 1)
    # Small stints would slow an agent that draws, and at mixed tables they would be too many.
    draws = any(entrant.traits.draws for entrant in whole.entrants.values())
    undivided = draws or isinstance(whole.schedule, MixedTables)
    first = 0
    while first < whole.deals.stop:
        deals = range(first, min(first + min(max(4 * first, least), most), whole.deals.stop))
        yield [deals] if undivided else list(whole.schedule.stints(deals))
        first = deals.stop


def _slow_shards(whole: Shard) -> Iterator[list[range]]:
    """Few games may mean costly ones, so a short run has small shards, and a stop loses little."""
    total = len(whole.deals)
    players = whole.rules.num_players
    hosted = {number for number, entrant in whole.entrants.items() if entrant.is_hosted}
    # Each step costs a message to every host, so in a crowd each is still given as many games.
    crowd = max(len(hosted) // players, 1)
    usual = max(total // 16, total * total * players // 6000)
    usual = min(crowd * usual, MOST_SLOW_GAMES // players)
    stints: list[range] = []
    hosts: set[int] = set()
    for stint in whole.schedule.stints(whole.deals):
        its_hosts = hosted
        if len(hosted) > MOST_HOSTS:
            its_hosts = hosted.intersection(whole.schedule.seating(stint[:1]).ravel().tolist())
        if stints:
            first = stints[0].start
            size = usual if first else min(usual, crowd * CHECKED_DEALS)
            if stint.start - first >= size or len(hosts | its_hosts) > MOST_HOSTS:
                yield stints
                stints = []
                hosts = set()
        stints.append(stint)
        hosts |= its_hosts
    yield stints


def joined(shards: Sequence[Shard], outcomes: Sequence[Outcome]) -> tuple[Shard, Outcome]:
    """Shards that follow each other in a schedule of line-ups, and have not judged their luck."""
    places, out_in, moves, _, effort = zip(*outcomes, strict=True)
    shard = replace(shards[0], stints=[stint for one in shards for stint in one.stints], known={})
    return shard, Outcome(
        np.concatenate(places, axis=1),
        np.concatenate(out_in, axis=1),
        np.concatenate(moves, axis=1),
        None,
        np.sum(effort, axis=0),
    )


def records_of(shard: Shard, outcome: Outcome) -> Iterator[Record]:
    for table, seating in enumerate(shard.seating()):
        seeds = shard.seeds(table).repeat(shard.rules.num_players).tolist()
        games = outcome.moves[table].reshape(len(seeds), -1)
        for seed, moves, numbers in zip(seeds, games, by_seat(seating).tolist(), strict=True):
            record = record_of(Game.dealt(shard.rules, seed, moves[moves >= 0].tolist()))
            yield record | {"players": [shard.entrants[number].name for number in numbers]}


def rivals_in_words(lineup: Lineup, names: Sequence[str]) -> str:
    rivals = [names[number] for number in lineup[1:]]
    return rivals[0] if len(set(rivals)) == 1 else ", ".join(rivals)
