"""Who sits where. Entrants are known here by their number in the contest.

A line-up has an entrant for each seat, in order of play. The whole table rotates, so that each of
its members plays each deal from every seat. A match is the line-up of one entrant and copies of
another, and at mixed tables the line-up changes with the deal.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from knockout_env.game import Ints, draw, family_seed

Lineup = tuple[int, ...]

LONE_DEALS = 250  # at lasting mixed tables, so many come first that each have their own line-up
DEALS_TOGETHER = 10  # for each line-up after those


class Member(NamedTuple):
    lineup: Lineup
    place: int = 0


class Contrast(NamedTuple):
    """The wins of some members on a deal, less those of others."""

    plus: tuple[Member, ...]
    minus: tuple[Member, ...] = ()

    def of(self, by_member: Mapping[Member, Ints]) -> Ints:
        plus, minus = (sum(by_member[member] for member in side) for side in self)
        return np.asarray(plus - minus)


def match_of(one: int, others: int, players: int) -> Lineup:
    return (one, *[others] * (players - 1))


def members_at(lineup: Lineup, places: Sequence[int] = (0,)) -> tuple[Member, ...]:
    return tuple(Member(lineup, place) for place in places)


def wins_of(lineup: Lineup, places: Sequence[int] = (0,)) -> Contrast:
    return Contrast(members_at(lineup, places))


def lead_of(first: Lineup, second: Lineup, places: Sequence[int] = (0,)) -> Contrast:
    return Contrast(members_at(first, places), members_at(second, places))


def rotated(lineup: Lineup, places: int) -> Lineup:
    return lineup[places:] + lineup[:places]


def all_lineups(entrants: Sequence[int], players: int) -> list[Lineup]:
    return list(product(entrants, repeat=players))


@dataclass(frozen=True)
class Schedule:
    """Line-ups that are played side by side, on the same deals."""

    lineups: Sequence[Lineup] = ()
    contrasts: Sequence[Contrast] = ()  # to be counted, besides each member's wins
    adjusted: Sequence[Contrast] = ()  # to have the luck taken out
    everyone: bool = False  # otherwise only the first member counts, and play stops when it is out
    same_rivals: bool = False  # the first members are compared at one table
    # A match and its reverse turn on the same decisions of a deal, so that new deals tell more.
    on_new_deals: Sequence[Lineup] = ()

    @property
    def tables(self) -> int:
        return len(self.lineups)

    @property
    def entrants(self) -> list[int]:
        return list(dict.fromkeys(chain(*self.lineups)))

    def seating(self, deals: range) -> Ints:
        """(tables, deals, members)"""
        return np.array(self.lineups)[:, None].repeat(len(deals), axis=1)

    def has_new_deals(self, table: int) -> bool:
        return bool(self.lineups) and self.lineups[table] in self.on_new_deals

    def is_match(self, table: int) -> bool:
        return bool(self.lineups) and len(set(self.lineups[table][1:])) == 1

    def sittings(self, deals: range) -> Ints:
        """(deals,): a number for each, which deals share if they share a line-up that was drawn."""
        return np.array(deals)

    def stints(self, deals: range) -> Iterator[range]:
        """They end at round numbers, so that a longer run has all those of a shorter one."""
        first = deals.start
        while first < deals.stop:
            size = self._stint_size(first)
            stop = min(first - first % size + size, deals.stop)
            yield range(first, stop)
            first = stop

    def _stint_size(self, deal: int) -> int:
        return 1 if deal < 100 else 10 if deal < 1000 else 100


@dataclass(frozen=True)
class MixedTables(Schedule):
    """A line-up drawn for each deal, as evenly as the table allows.

    Each name draws lots for each line-up, and the lowest sit (rendezvous hashing). So an entrant
    that joins or leaves changes only the line-ups that it is in.
    """

    everyone: bool = True
    names: Mapping[int, str] = field(default_factory=dict)
    players: int = 0
    seed: int = 0
    lasting: bool = False  # in a long run a line-up stays for some deals, so fewer hosts start

    @property
    def tables(self) -> int:
        return 1

    @property
    def entrants(self) -> list[int]:
        return list(self.names)

    def seating(self, deals: range) -> Ints:
        keys = family_seed(self.seed, self.sittings(deals)[:, None])
        lots = draw(keys, np.array([_hashed(name) for name in self.names.values()]))
        drawn = lots.argsort(axis=1)[:, np.arange(self.players) % len(self.names)]
        order = draw(draw(keys, 0), np.arange(self.players)).argsort(axis=1)
        return np.take(self.entrants, np.take_along_axis(drawn, order, axis=1))[None]

    def sittings(self, deals: range) -> Ints:
        numbers = np.array(deals)
        together = LONE_DEALS + (numbers - LONE_DEALS) // DEALS_TOGETHER
        return np.where(self.lasting & (numbers >= LONE_DEALS), together, numbers)

    def _stint_size(self, deal: int) -> int:
        return 1 if deal < LONE_DEALS else DEALS_TOGETHER


def _hashed(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7])
