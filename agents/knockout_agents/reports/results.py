"""What a contest returns: plain dicts, which JSON holds as they are. Rates are from 0 to 1."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from knockout_env import Rules, __version__
from knockout_env.game import Record

from ..exact import Loss

FORMAT = "knockout-results/1"

Interval = list[float]  # 95%: [low, high]


class Failure(TypedDict):
    agent: str
    message: str
    record: Record | None  # None if it failed before any game


class Heading(TypedDict):
    """What was played. Every kind of result has these keys, and `kind`."""

    format: str
    env: str
    versions: dict[str, str]
    rules: dict[str, Any]  # the keywords of `Rules`
    seed: int
    chance: float
    partial: bool
    games_played: int
    games_planned: int
    ms_per_move: dict[str, float]  # by agent
    failure: NotRequired[Failure]
    games_reused: NotRequired[int]  # from a store
    reused: NotRequired[dict[str, int]]  # how many of those each agent sat in
    changed: NotRequired[list[str]]  # whose stored games went otherwise when played again
    damaged_rows: NotRequired[int]  # of the store, which failed their checksum


class Adjusted(TypedDict):
    """A win rate with the luck of the deals taken out."""

    win_rate: float
    ci95: Interval
    worth: float  # how many independent games each one was worth


class Finishes(TypedDict):
    places: list[float]  # shares of the games, from first place
    knockout_rounds: list[float]  # from round 1


class WinRate(TypedDict):
    win_rate: float
    ci95: Interval
    games: int
    deals: int
    duplicate_gain: float | None  # how many independent games each one was worth


class Rate(WinRate):
    adjusted: NotRequired[Adjusted]


class MemberRate(Rate):
    agent: str


class TeamRate(Rate):
    members: list[int]  # places in the line-up
    chance: float


class Match(Rate, Finishes):
    """One seat against a table. If `games` is 0, it has only the names and two null figures."""

    agent: str
    against: str
    lineup: NotRequired[list[MemberRate]]  # in order of play, the agent first
    team: NotRequired[TeamRate]


class Payoffs(TypedDict):
    """One line-up of a payoff table. Each list is in order of play."""

    agents: list[str]
    win_rates: list[float]
    ci95: list[Interval]
    games: int


class Rating(TypedDict):
    rating: float
    ci95: Interval
    ahead_of_next: NotRequired[bool | None]  # beyond luck; None for the last


class Rank(Rating, Finishes):
    agent: str
    seats_played: int
    at_mixed_tables: NotRequired[bool]  # if not, its seats and finishes are from its other games


class Difference(TypedDict):
    """The first agent's win rate less the second's, on the same deals."""

    agents: list[str]
    difference: float
    ci95: Interval
    better: str | None


class HeadToHead(Difference):
    more_games: int | None  # for each match, to show a lead of this size
    adjusted: NotRequired["HeadToHead"]  # the same, with the luck taken out


class EvalResults(Heading, Match):
    kind: Literal["eval"]


class ArenaResults(Heading):
    kind: Literal["arena"]
    agents: list[str]
    ranking: list[Rank]  # best first, of those that played
    matches: list[Match]
    comparisons: list[HeadToHead]
    lineups: NotRequired[list[Payoffs]]
    disqualified: NotRequired[list[Failure]]
    unseated: NotRequired[list[str]]  # in no game, because there were too few games


class CompareResults(Heading, Difference):
    """The difference has the luck taken out, and its interval allows for stopping early."""

    kind: Literal["compare"]
    against: str | None  # None for head to head
    runs: list[list[str]]  # the agents on each side
    margin: float
    settled: bool  # one is better, or the interval lies within the margin
    games: int  # in all the matches together
    deals: int
    matches: list[Match]
    verdict: str
    team: NotRequired[list[int] | None]  # the places whose wins are compared


class Attempt(TypedDict):
    method: str
    response: str
    gain: float


class EstimatedLoss(Loss):
    ci95: NotRequired[Interval | None]  # the exact method's have none


class SeatGain(TypedDict):
    value: float  # its chance to win, if everyone plays as given
    gain: float
    agent: NotRequired[str]


class Exploit(Heading):
    """What a response gains against an agent. It has a match's keys where one was played."""

    kind: Literal["exploit"]
    agent: str  # the response
    against: str
    games: int
    win_rate: NotRequired[float]
    ci95: NotRequired[Interval | None]
    deals: NotRequired[int]
    duplicate_gain: NotRequired[float | None]
    places: NotRequired[list[float]]
    knockout_rounds: NotRequired[list[float]]
    adjusted: NotRequired[Adjusted]
    method: NotRequired[str]
    gain: NotRequired[float]
    gain_ci95: NotRequired[Interval | None]  # None where there is too little data
    training: NotRequired[Mapping[str, object]]
    tried: NotRequired[list[Attempt]]  # the first trials of `bots`, or in old files of each method
    losses: NotRequired[list[EstimatedLoss]]  # only those that are surely losses
    positions: NotRequired[list[Record]]  # the costliest first, each with its `mistake`
    exact: NotRequired[bool]
    caveat: NotRequired[str]
    worlds: NotRequired[int]
    information_states: NotRequired[int]
    seats: NotRequired[list[SeatGain]]
    nash_conv: NotRequired[float]


Results = EvalResults | ArenaResults | CompareResults | Exploit


def heading(rules: Rules, seed: int, played: int = 0, planned: int = 0) -> Heading:
    return {
        "format": FORMAT,
        "env": "KnockoutWhist-v0",
        "versions": {
            "knockout-env": __version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        "rules": asdict(rules),
        "seed": seed,
        "chance": 1 / rules.num_players,
        "partial": played < planned,
        "games_played": played,
        "games_planned": planned,
        "ms_per_move": {},
    }
