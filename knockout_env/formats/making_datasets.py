"""Agents play, and their games become a dataset."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any, Unpack

import numpy as np

from ..agent.capabilities import is_quick, moves_singly, valid_time_limit
from ..agent.descriptions import files_of, name_of
from ..agent.hosting.clock import noticing_pauses
from ..agent.hosting.players import Players
from ..agent.hosting.stand_in import StandIn
from ..agent.protocol import Agent
from ..agent.seating import one_for_each_seat, play_out
from ..core import longest_game
from ..game.batch import Batch
from ..game.rules import HouseRules, Rules, rules_from
from ..game.view import Bools, Ints
from ..util.checks import callback, is_list, valid_seed, whole_number
from ..util.files import StrPath, check_writable
from ..util.global_rng import seeded_globals
from .dataset import BLOCK, MOST_GAMES, Actions, Dataset, dealt, write_dataset


def record(
    agent: StrPath | Agent,
    out: StrPath,
    *,
    games: int = 10_000,
    num_players: int = Rules.num_players,
    against: StrPath | Agent | Sequence[StrPath | Agent] | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **house_rules: Unpack[HouseRules],
) -> Dataset:
    """Save games of the agent in every seat, or in seat 0 `against` one agent or one for each seat.

    Each game has its own deal, and a move may take `time_limit` seconds (30).
    `progress(played, games)` is called as it goes. If Ctrl-C or a fault stops it, the dataset
    keeps every group of games that was finished.
    """
    rules = rules_from({"num_players": num_players, **house_rules})
    games = whole_number("games", games, 1, MOST_GAMES)
    seed = valid_seed(seed)
    report = callback("progress", progress) or (lambda played, planned: None)
    rivals: list[Any] = list(against) if is_list(against) else [against]
    by_seat = [agent, *one_for_each_seat([agent] if against is None else rivals, rules)]
    given = [agent] if against is None else [agent, *rivals]
    target = check_writable(out, overwrite, [file for one in given for file in files_of(one)])

    def blocks(agents: list[StandIn]) -> Iterator[Actions]:
        seats = [(one, np.random.default_rng([seed, n])) for n, one in enumerate(agents)]
        groups = []
        try:
            for group in _groups(games, all(map(is_quick, agents))):
                batch = dealt(rules, seed, np.array(group))
                groups.append(_played(batch, seats, lambda left: report(group.stop - left, games)))  # noqa: B023
                if group.stop % BLOCK == 0:
                    block = np.concatenate(groups)
                    groups.clear()
                    yield block
        finally:  # however it ends
            if groups:
                yield np.concatenate(groups)

    players = Players(rules, valid_time_limit(time_limit))
    with players, seeded_globals(seed), noticing_pauses(), ExitStack() as copies:
        entrants = [players.enter(one, itself=_may_play_itself(one, by_seat)) for one in given]
        if entrants[-1].traits.moves_singly:  # it gets a copy for each seat, to see one hand
            entrants += entrants[-1:] * (rules.num_players - len(entrants))
        agents = [copies.enter_context(closing(players.stand_in(one))) for one in entrants]
        write_dataset(target, blocks(agents), rules, seed, list(map(name_of, by_seat)))
    return Dataset(target)


def _may_play_itself(agent: Any, by_seat: list[Any]) -> bool:
    return not moves_singly(agent) or sum(other is agent for other in by_seat) == 1


def _played(
    batch: Batch,
    seats: list[tuple[StandIn, np.random.Generator]],
    report_left: Callable[[int], object],
) -> Actions:
    """(games, moves), padded with -1. The last of the `seats` also fills any that follow it."""
    rules = batch.rules
    moves = np.full((longest_game(rules.num_players, rules.hand_size), len(batch)), -1, np.int8)
    steps = iter(moves)

    def choose(rest: Batch, playing: Bools, numbers: Ints) -> Ints:
        actions = np.zeros(len(rest), np.int64)
        on_turn = np.minimum(rest.current_player, len(seats) - 1)
        for seat, (agent, rng) in enumerate(seats):
            # A lone agent is also shown the finished games, which is quicker than sorting them out.
            its = slice(None) if len(seats) == 1 else np.flatnonzero(playing & (on_turn == seat))
            if len(view := rest.view(its)):
                actions[its] = agent.act(view, rng)
        next(steps)[numbers] = np.where(playing, actions, -1)
        report_left(int(np.count_nonzero(playing)))
        return actions

    play_out(batch, choose)
    report_left(0)
    return np.ascontiguousarray(moves.T)


def _groups(games: int, quick: bool) -> Iterator[range]:
    """The games that are played together. A slow agent's groups are small, so a stop loses few."""
    first = 0
    while first < games:
        size = BLOCK if quick else min(max(first, 8), 512)
        yield range(first, min(first + size, games))
        first += size
