"""What a contest can keep of its games: their records, and a table of each deal's outcome."""

import io
import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from knockout_env import save_records
from knockout_env.game import Floats, Record
from knockout_env.util import Output, write_atomically

from ..reports.csv_text import BYTE_ORDER_MARK, csv_lines
from ..reports.wording import MIXED_TABLES
from .lineups import Contrast, rotated, wins_of
from .shards import Outcome, Shard, records_of, rivals_in_words

FORMAT = "knockout-deals/1"
MAX_RECORDS = 50_000
MAX_ROWS = 2_000_000
COLUMNS = "deal,seed,agent,against,games,wins,mean_place,adjusted_wins,adjusted_difference,format"


class GameFiles:
    def __init__(
        self, records: Output | None, deals: Output | None, names: list[str], plan: Sequence[Shard]
    ) -> None:
        self._records_file = records
        self._deals_file = deals
        self._names = names
        self._records: list[Record] = []
        self._rows = io.StringIO()
        games = sum(shard.games for shard in plan)
        rows = 0
        for shard in plan:
            schedule = shard.schedule
            players = shard.rules.num_players
            members = min(players, len(shard.entrants)) if not schedule.lineups else players
            rows += shard.games // players * (members if schedule.everyone else 1)
        if records and games > MAX_RECORDS + 6:  # rounding up adds at most six
            raise ValueError(f"records are kept for at most {MAX_RECORDS:,} games, not {games:,}")
        if deals and rows > MAX_ROWS:
            raise ValueError(f"a table of deals has at most {MAX_ROWS:,} rows, not {rows:,}")

    def add(self, shard: Shard, outcome: Outcome, adjusted: Mapping[Contrast, Floats]) -> None:
        if self._records_file:
            self._records += records_of(shard, outcome)
        if self._deals_file:
            self._rows.write(csv_lines(self._rows_of(shard, outcome, adjusted)))

    def jobs(self) -> Iterator[Callable[[], None]]:
        if self._deals_file and (rows := self._rows.getvalue()):
            text = f"{BYTE_ORDER_MARK}{COLUMNS}\r\n{rows}"
            yield partial(write_atomically, self._deals_file, text)
        if self._records_file and self._records:
            yield partial(_save_records, self._records_file, self._records)

    def _rows_of(
        self, shard: Shard, outcome: Outcome, adjusted: Mapping[Contrast, Floats]
    ) -> Iterator[tuple[object, ...]]:
        """For each member of a line-up that counts, and for each entrant at a mixed table."""
        schedule = shard.schedule
        players = shard.rules.num_players
        blank = np.full(len(shard.deals), "")
        leads = [scores for contrast, scores in adjusted.items() if contrast.minus]
        lead = (np.mean(leads, axis=0) / players).round(6) if leads else blank

        def rows(
            table: int, entrant: int, against: str, its: object, luckless: Floats | None
        ) -> Iterator[tuple[object, ...]]:
            places = outcome.places[table] * np.asarray(its)
            games = (places > 0).sum(axis=(1, 2))
            wins = (places == 1).sum(axis=(1, 2))
            mean_place = (places.sum(axis=(1, 2)) / np.maximum(games, 1)).round(4)
            columns = np.array(shard.deals), shard.seeds(table), games, wins, mean_place
            figures = *columns, blank if luckless is None else luckless.round(6), lead
            for deal, seed, *rest in zip(*(c[games > 0].tolist() for c in figures), strict=True):
                yield deal, seed, self._names[entrant], against, *rest, FORMAT

        for table, lineup in enumerate(schedule.lineups):
            for place in range(players if schedule.everyone else 1):
                rivals = rivals_in_words(rotated(lineup, place), self._names)
                its = np.arange(players) == place
                luckless = adjusted.get(wins_of(lineup, [place]))
                yield from rows(table, lineup[place], rivals, its, luckless)
        if not schedule.lineups:
            seating = schedule.seating(shard.deals)[0, :, None]
            for entrant in sorted(shard.entrants):
                yield from rows(0, entrant, MIXED_TABLES, seating == entrant, None)


def _save_records(path: Output, records: list[Record]) -> None:
    save_records(path, records)
    distinct = len({json.dumps(record["rounds"]) for record in records})
    if distinct < len(records):
        warnings.warn(
            f"{path} holds {len(records):,} games, of which only {distinct:,} differ: each deal is "
            "played from every seat, and agents that play alike repeat it. `knockout record` "
            "writes independent games",
            stacklevel=8,  # the caller of the contest
        )
