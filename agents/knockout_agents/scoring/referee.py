"""Playing a table's games, and naming the agent and the position if one raises, cheats or hangs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

import numpy as np

from knockout_env import Batch
from knockout_env.agent import Fault, Players, Stream, noticing_pauses, play_out
from knockout_env.game import Bools, Floats, Ints, still_playing
from knockout_env.util import seeded_globals

from .bot_error import bot_error
from .control_variates import Moves
from .luck import luck_of
from .shards import Games, Outcome, Shard, by_member, by_seat

SECOND_PHASE = 1000  # the number of its first step, beyond the length of any game
ONE_COPY = np.zeros(1, np.int64)


def play_shard(shard: Shard, players: Players) -> Outcome:
    """Play whichever of its stints are not known."""
    tables = []
    effort = np.zeros((len(shard.entrants), 2))
    for table in range(shard.schedule.tables):
        parts = {stint: games for (at, stint), games in shard.known.items() if at == table}
        if missing := shard.missing(table):
            referee = Referee(shard, table, missing, players)
            ends = np.cumsum(list(map(len, missing)))[:-1]
            pieces = (np.split(array, ends) for array in referee.play())
            parts |= dict(zip(missing, map(Games, *pieces), strict=True))
            effort += referee.effort
        in_order = zip(*(parts[stint] for stint in shard.stints), strict=True)
        tables.append(list(map(np.concatenate, in_order)))
    places, out_in, moves = (np.array(arrays, np.int8) for arrays in zip(*tables, strict=True))
    if not shard.judges_luck:
        return Outcome(places, out_in, moves, None, effort)
    luck = luck_of(shard, moves, players)
    return Outcome(places, out_in, moves if shard.kept else moves[..., :0], luck, effort)


class Referee:
    """Some stints of one table. All their games move together, so each agent gets large batches."""

    def __init__(self, shard: Shard, table: int, stints: Sequence[range], players: Players) -> None:
        self.effort: Floats = np.zeros((len(shard.entrants), 2))  # seconds and moves
        self._shard = shard
        self._table = table
        self._players = players
        size = shard.rules.num_players
        seating = shard.seating()[table]
        self._streams = [_streams(shard, stint, seating[shard.within(stint)]) for stint in stints]

        deals = np.concatenate(stints) - shard.deals.start
        seeds = shard.seeds(table)[deals].repeat(size)
        self._batch = Batch(len(seeds), seed=seeds, rules=shard.rules)
        self._stint = np.arange(len(stints)).repeat([len(stint) * size for stint in stints])
        self._seated = by_seat(seating[deals])
        self._rotation = np.arange(len(seeds)) % size
        # An agent that takes one game at a time could remember the cards. So it has a copy for
        # each of its seats in each rotation, which sees one hand of each deal.
        self._copy = self._rotation[:, None] * size + by_seat(_earlier_twins(seating[deals]))

    def play(self) -> Games:
        batch = self._batch
        with self._seating(np.unique(self._seated).tolist()):
            self._play(self._moves)
        keeps_moves = self._shard.kept or self._shard.schedule.adjusted
        moves = batch.view().history if keeps_moves else np.empty((len(batch), 0), np.int8)
        places = by_member(batch.places)
        return Games(
            places.astype(np.int8),
            by_member(batch.knockout_round).astype(np.int8),
            moves.reshape(*places.shape[:2], moves.shape[1]),
        )

    def choices_repeated(self, entrant: int, moves: Moves) -> int | None:
        """Ask one entrant for its `moves` (deals, rotations, moves) again, and nobody else.

        Returns how many of them were real choices, or None if one came out otherwise.
        """
        by_game = moves.reshape(len(self._batch), -1)
        made = np.zeros(len(by_game), np.int64)
        choices = 0

        def as_stored(rest: Batch, playing: Bools, games: Ints, step: int) -> Ints:
            nonlocal choices
            stored = by_game[games, made[games] % by_game.shape[1]].astype(np.int64)
            made[games] += playing
            its = playing & (self._seated[games, rest.current_player] == entrant)
            if (self._moves(rest, its, games, step) != stored)[its].any():
                raise _Differs
            choices += int(np.count_nonzero(rest.action_mask()[its].sum(axis=1) > 1))
            return stored

        with suppress(_Differs), self._seating([entrant]):
            self._play(as_stored)
            return choices
        return None

    def _play(self, choose: Callable[[Batch, Bools, Ints, int], Ints]) -> None:
        """In a match, what follows the first member's exit comes last, and so changes no result."""

        def phase(first_step: int, goes_on: Callable[[Batch, Ints], Bools] | None) -> None:
            steps = count(first_step)

            def at_this_step(rest: Batch, playing: Bools, games: Ints) -> Ints:
                return choose(rest, playing, games, next(steps))

            play_out(self._batch, at_this_step, goes_on)

        first_members = 1 << self._rotation
        if self._shard.schedule.is_match(self._table):
            phase(0, lambda rest, games: still_playing(rest, first_members[games]))
        if self._shard.schedule.everyone or self._shard.kept:
            phase(SECOND_PHASE, None)

    def _moves(self, rest: Batch, playing: Bools, games: Ints, step: int) -> Ints:
        actions = np.zeros(len(rest), np.int64)
        seats = rest.current_player
        on_turn = np.where(playing, self._seated[games, seats], -1)
        due = {number: np.flatnonzero(on_turn == number) for number in self._seats}

        def ask(number: int, **options: Any) -> None:
            its = due[number]
            entrant = self._shard.entrants[number]
            copies = self._copy[games[its], seats[its]] if entrant.traits.moves_singly else ONE_COPY
            question = rest.view(its), copies, self._stint[games[its]], step
            try:
                actions[its] = self._seats[number].moves(*question, **options)
            except Fault as fault:
                raise bot_error(entrant.name, fault, rest[its]) from fault.__cause__

        def ask_those_here() -> None:
            for number in asked:
                if number not in hosted:
                    ask(number)

        # One host thinks meanwhile. If several did, they could make each other late.
        asked = [number for number, its in due.items() if len(its)]
        hosted = [number for number in asked if self._shard.entrants[number].is_hosted]
        if hosted:
            ask(hosted[0], meanwhile=ask_those_here)
        else:
            ask_those_here()
        for number in hosted[1:]:
            ask(number)
        return actions

    @contextmanager
    def _seating(self, numbers: list[int]) -> Iterator[None]:
        entrants = [self._shard.entrants[number] for number in numbers]
        self._seats = dict(zip(numbers, self._players.seat(entrants), strict=True))
        with ExitStack() as stack:
            stack.enter_context(noticing_pauses())
            if any(entrant.is_users_object for entrant in entrants):
                stack.enter_context(seeded_globals(0))  # so that the user's own are put back
            for number in numbers:
                stack.enter_context(self._session(number))
            yield

    @contextmanager
    def _session(self, number: int) -> Iterator[None]:
        player = self._seats[number]
        name = self._shard.entrants[number].name
        with _outside_play(name, "before its first move"):
            player.begin({n: its[number] for n, its in enumerate(self._streams) if number in its})
        try:
            yield
        except BaseException:
            with suppress(Fault):  # it must not hide the first error
                player.end()
            raise
        with _outside_play(name, "after its last move"):
            self.effort[list(self._shard.entrants).index(number)] = player.effort()
            player.end()


class _Differs(Exception):
    pass


@contextmanager
def _outside_play(name: str, when: str) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise bot_error(name, f"failed {when}: it {fault}") from fault.__cause__


def _streams(shard: Shard, stint: range, seating: Ints) -> dict[int, Stream]:
    """By entrant. They go by the order of appearance, since an entrant's number may change."""
    entropy: tuple[int, ...] = shard.seed, stint.start
    if not shard.quick:  # a bot could read the seed of the deals from its generator
        entropy = (int.from_bytes(hashlib.sha256(repr(entropy).encode()).digest()[:16]),)
    numbers = dict.fromkeys(seating.ravel().tolist())
    return {number: Stream(entropy, child) for child, number in enumerate(numbers)}


def _earlier_twins(seating: Ints) -> Ints:
    """(deals, members): how many members before each are the same entrant."""
    return np.asarray(np.tril(seating[:, :, None] == seating[:, None, :], -1).sum(axis=2))
