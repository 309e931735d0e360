"""What contests share: their options, their entrants, and keeping the results whatever happens."""

import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar, cast

from knockout_env import Agent
from knockout_env.agent import Entrant, Players, files_of, name_of, valid_time_limit
from knockout_env.game import HOUSE_RULES, checked_team, rules_from
from knockout_env.util import (
    StrPath,
    callback,
    check_different,
    check_writable,
    do_each,
    flag,
    interruptible,
    is_list,
    known_names,
    one_of,
    valid_seed,
    whole_number,
)

from ..reports.results import Failure, Heading, Results, heading
from .bot_error import BotError
from .game_files import GameFiles
from .identity import identity_of
from .lineups import Schedule
from .reuse import Changed, Reuse
from .runner import Runner
from .shards import Shard
from .store import Store
from .tally import Tally
from .workers import Workers

MAX_GAMES = 10**10
SEED_BITS = 48  # a spreadsheet would round a larger seed
OPTIONS = (
    *("seed", "workers", "cluster", "time_limit", "store", "trust_store"),
    *("records", "deals", "overwrite", "progress", "finished"),
)

AnyAgent = StrPath | Agent
Progress = Callable[[int, int], object]
Finished = Callable[[Results], object]
R = TypeVar("R", bound=Results)


class Contest:
    """In a `with`, `enter` each agent, and then `play`. A `seed` of None asks for a fresh one."""

    def __init__(
        self,
        rules: Mapping[str, Any],
        *,
        seed: int | None,
        workers: int,
        cluster: str | None,
        time_limit: float | None,
        store: StrPath | None,
        trust_store: bool,
        records: StrPath | None,
        deals: StrPath | None,
        overwrite: bool,
        progress: Progress | None,
        finished: Finished | None,
        disqualifying: bool = False,
    ) -> None:
        known_names("option", rules, ("rules", "num_players", *HOUSE_RULES, *OPTIONS))
        self.rules = rules_from(rules)
        self.seed = secrets.randbits(SEED_BITS) if seed is None else valid_seed(seed)
        self._seed_is_fresh = seed is None
        self._workers = Workers(workers, cluster)
        self._time_limit = valid_time_limit(time_limit)
        self._progress = callback("progress", progress) or (lambda played, planned: None)
        self._finished = callback("finished", finished)
        self._store = None if store is None else Store(store)
        self._trusting = flag("trust_store", trust_store)
        if trust_store and store is None:
            raise ValueError("trust_store needs a store")

        flag("overwrite", overwrite)
        self._records = None if records is None else check_writable(records, overwrite)
        self._deals = None if deals is None else check_writable(deals, overwrite)
        if deals is not None:
            one_of(f"the ending of {deals}", Path(deals).suffix.lower(), (".csv",))
        check_different([self._records, self._deals, self._store.file if self._store else None])

        self.names: list[str] = []
        self.entrants: dict[int, Entrant] = {}  # those that are still in, by number
        self.disqualified: list[Failure] | None = [] if disqualifying else None
        self.tally = Tally(self.names, self.rules)
        self._players = Players(self.rules, self._time_limit)
        self._identities: dict[int, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._players.close()

    def enter(self, agent: AnyAgent, name: str | None = None) -> int:
        """Load an agent, and give its number."""
        number = len(self.names)
        name = _unique(name_of(agent) if name is None else str(name), self.names)
        self.names.append(name)
        for output in filter(None, (self._records, self._deals)):
            check_writable(output, True, files_of(agent))
        try:
            self.entrants[number] = self._players.enter(agent, name)
        except ValueError as error:
            if self.disqualified is None:
                raise
            message = f"{name} failed while it was loading: {error}"
            self.disqualified.append({"agent": name, "message": message, "record": None})
            return number
        # Two entrants that look alike are still never taken for each other.
        identity = identity_of(agent) if self._store else name
        self._identities[number] = _unique(identity, list(self._identities.values()))
        return number

    def enter_rivals(self, against: AnyAgent | Sequence[AnyAgent]) -> tuple[int, ...]:
        """One for each other seat. An agent that is named for several is one entrant."""
        seats = self.rules.num_players - 1
        if not is_list(against):
            return (self.enter(cast(AnyAgent, against)),) * seats
        rivals: list[Any] = list(against)
        if len(rivals) != seats:
            raise ValueError(
                f"against needs one agent for each of the {seats} other seats, not {len(rivals)}; "
                "or name one agent for them all"
            )
        keys = [one if isinstance(one, str | os.PathLike) else id(one) for one in rivals]
        distinct = dict(zip(keys, rivals, strict=True))
        numbers = {key: self.enter(one) for key, one in distinct.items()}
        return tuple(numbers[key] for key in keys)

    def team_of(self, team: Sequence[int] | None) -> list[int]:
        return [] if team is None else sorted(checked_team(team, self.rules, learning=False))

    def deals_for(self, games: int) -> int:
        return -(-whole_number("games", games, 1, MAX_GAMES) // self.rules.num_players)

    @interruptible()
    def play(
        self,
        schedules: Callable[[], Sequence[Schedule]],
        deals: int,
        summary: Callable[[Heading], R],
        settled: Callable[[], bool] = lambda: False,
        rated: bool = False,
    ) -> R:
        """Play the `schedules` of those still in on so many deals, or until it is `settled`.

        If an entrant is disqualified, or has changed since its games were stored, the count starts
        again. The games that still stand then come from the store.
        """
        self._reuse: Reuse | None = None
        self._runner = self._new_runner(schedules(), deals, rated)  # it may refuse the outputs
        try:
            with ExitStack() as stack:
                self._open_store(stack)
                while True:
                    self._runner = self._new_runner(schedules(), deals, rated)
                    if self._run_to_the_end(settled):
                        break
        except (Exception, KeyboardInterrupt) as error:
            so_far = error.results = summary(self._heading(settled))  # type: ignore[union-attr]
            if isinstance(error, BotError):
                so_far["failure"] = _failure(error)
            try:
                self._keep(so_far)
            except OSError as unsaved:
                error.add_note(str(unsaved))
            raise
        whole = summary(self._heading(settled))
        try:
            self._keep(whole)
        except (OSError, KeyboardInterrupt) as error:
            error.results = whole  # type: ignore[union-attr]
            raise
        return whole

    def _open_store(self, stack: ExitStack) -> None:
        store = self._store
        if not store and self.disqualified is not None:
            store = Store(stack.enter_context(TemporaryDirectory(prefix="knockout-")))
        if store:
            stack.enter_context(store.opened())
            self._reuse = Reuse(store, self._identities, self._trusting)
            if self._seed_is_fresh:
                self.seed = store.league_seed(self.seed)

    def _new_runner(self, schedules: Sequence[Schedule], deals: int, rated: bool) -> Runner:
        def whole(schedule: Schedule) -> Shard:
            entrants = {number: self.entrants[number] for number in schedule.entrants}
            quick = all(entrant.traits.quick for entrant in entrants.values())
            kept = bool(self._records or self._reuse)
            options = self.rules, self.seed, self._time_limit
            return Shard(schedule, [range(deals)], entrants, *options, quick, kept)

        wholes = list(map(whole, schedules))
        self.tally = Tally(self.names, self.rules, schedules[0] if rated and schedules else None)
        files = GameFiles(self._records, self._deals, self.names, wholes)
        return Runner(wholes, self._players, self.tally, files)

    def _run_to_the_end(self, settled: Callable[[], bool]) -> bool:
        try:
            self._runner.run(self._workers, self._reuse, self._progress, settled)
        except Changed:
            return False
        except BotError as error:
            if self.disqualified is None:
                raise
            self.disqualified.append(_failure(error))
            del self.entrants[self.names.index(error.agent)]
            return False
        return True

    def _heading(self, settled: Callable[[], bool]) -> Heading:
        runner = self._runner
        common = heading(self.rules, self.seed, self.tally.games, runner.planned)
        common["partial"] &= not settled()
        common["ms_per_move"] = self.tally.ms_per_move(self._reuse.effort if self._reuse else {})
        if self._store and self._reuse:
            changed = {number for number, _ in self._reuse.changed} - set(runner.reused_by)
            common["games_reused"] = runner.reused
            common["reused"] = {
                self.names[n]: games for n, games in sorted(runner.reused_by.items())
            }
            common["changed"] = [self.names[number] for number in sorted(changed)]
            common["damaged_rows"] = len(self._store.damaged)
        return common

    def _keep(self, results: Results) -> None:
        """The results are shown first, and each file is tried whatever became of the others."""
        shown = [partial(self._finished, results)] if self._finished else []
        do_each([*shown, *self._runner.files.jobs()])


def _unique(name: str, taken: Sequence[str]) -> str:
    numbered = (f"{name} ({number})" for number in count(2))
    return next(one for one in chain([name], numbered) if one not in taken)


def _failure(error: BotError) -> Failure:
    return {"agent": error.agent, "message": str(error), "record": error.record}
