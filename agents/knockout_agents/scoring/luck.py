"""Judging a shard's luck. Baselines play its rounds again: the more like the players the better."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from knockout_env import Agent, View
from knockout_env.agent import AgentError, Entrant, Players, StandIn, probabilities_of
from knockout_env.game import Floats, Ints
from knockout_env.util import seeded_globals

from ..bots.greedy import GreedyAgent
from ..bots.heuristic import HeuristicAgent
from ..policy import champion
from .bot_error import bot_error
from .control_variates import Moves, OneAmongOthers, WatchedGames, control_variates
from .lineups import Member
from .shards import Shard

_champion = cache(partial(champion, any_rules=True))


@dataclass(frozen=True)
class Likeliest:
    """A network without its dice, which would only add luck."""

    network: StandIn

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        try:
            return np.asarray(probabilities_of(self.network, view, rng).argmax(axis=1))
        except AgentError:
            raise
        except ValueError as error:
            raise AgentError(self.network.name, f"failed: {error}") from None


def luck_of(shard: Shard, moves: Moves, players: Players) -> Floats:
    """(deals, adjusted contrasts, controls). Members at one table are judged together."""
    schedule = shard.schedule
    members = sorted({member for one in schedule.adjusted for side in one for member in side})

    def stand_in(entrant: Entrant) -> Agent:
        if not entrant.traits.quick:
            return _champion()
        itself = copies.enter_context(closing(players.stand_in(entrant)))
        return itself if entrant.traits.compiled else Likeliest(itself)

    def judged(group: list[Member]) -> Floats:
        games = [_games_of(member, shard, moves) for member in group]
        signs = [[c.plus.count(m) - c.minus.count(m) for c in schedule.adjusted] for m in group]
        baselines = _baselines(shard, group[0].lineup[-1], stand_in)
        rng = np.random.default_rng([shard.seed, shard.deals.start])
        return control_variates(shard.rules, games, np.array(signs), baselines, rng)

    groups = [members] if schedule.same_rivals else [[member] for member in members]
    try:
        with ExitStack() as copies:
            if any(entrant.is_users_object for entrant in shard.entrants.values()):
                copies.enter_context(seeded_globals(0))
            return np.asarray(np.sum(list(map(judged, groups)), axis=0))
    except AgentError as error:
        raise bot_error(error.agent, error.what) from error.__cause__


def first_guess(shard: Shard) -> list[float]:
    """At the weight of each baseline, and last of the cuts."""
    traits = [entrant.traits for entrant in shard.entrants.values()]
    compiled = sum(one.compiled for one in traits)
    if compiled == len(traits) and not shard.schedule.same_rivals:
        weights = [1 / 2] * 2
    elif all(one.quick for one in traits) and (shard.schedule.same_rivals or not compiled):
        weights = [0.05, 0.05, 0.9]
    else:
        weights = [1 / 3] * 3
    if any(one.compiled and "probabilities" in one.methods for one in traits):
        weights = [weight / 2 for weight in weights]  # good cards are wasted on `random`
    return [*weights, 1.0]


def _baselines(shard: Shard, table: int, stand_in: Callable[[Entrant], Agent]) -> list[Agent]:
    """The two compiled bots and a third, for games at a `table` of one entrant.

    If the visitors are compared there, the third is the last of them seated at it. Otherwise it is
    a network in every seat, the table's if it is one, unless that would cost more than the games.
    """
    firsts = [lineup[0] for lineup in shard.schedule.lineups]
    visitors = sorted(set(shard.entrants) - {table}, key=lambda number: (number in firsts, number))
    seated = [shard.entrants[number] for number in (*visitors, table)]
    baselines: list[Agent] = [GreedyAgent(), HeuristicAgent()]
    if shard.schedule.same_rivals:
        baselines.append(OneAmongOthers(stand_in(seated[-2]), stand_in(seated[-1])))
    elif uncompiled := [entrant for entrant in seated if not entrant.traits.compiled]:
        baselines.append(stand_in(sorted(uncompiled, key=lambda one: one.traits.quick)[-1]))
    return baselines


def _games_of(member: Member, shard: Shard, moves: Moves) -> WatchedGames:
    size = shard.rules.num_players
    table = shard.schedule.lineups.index(member.lineup)
    seats = np.tile((np.arange(size) + member.place) % size, len(shard.deals))
    seeds = shard.seeds(table).repeat(size)
    return WatchedGames(seeds, moves[table].reshape(len(seats), -1), seats)
