"""Having a contest's shards played, and counting each as it comes in."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from heapq import merge

from knockout_env.agent import Players
from knockout_env.game import Ints
from knockout_env.util import deferred

from .bot_error import BotError
from .game_files import GameFiles
from .luck import first_guess, luck_of
from .reuse import Reuse
from .shards import Outcome, Shard, cut, joined
from .tally import Tally
from .workers import Workers


class Runner:
    """`wholes` has each schedule as if it were one shard."""

    def __init__(
        self, wholes: Sequence[Shard], players: Players, tally: Tally, files: GameFiles
    ) -> None:
        self.files = files
        self.planned = sum(whole.games for whole in wholes)
        self.reused = 0  # games from an earlier run
        self.reused_by = Counter[int]()  # how many of them each entrant sat in
        self._wholes = wholes
        self._players = players
        self._tally = tally
        self._earlier: dict[int, list[Ints]] = {}  # by the id of a shard that is under way
        self._uncounted: dict[int, list[tuple[Shard, Outcome]]] = defaultdict(list)  # of a schedule

    def run(
        self,
        workers: Workers,
        reuse: Reuse | None,
        progress: Callable[[int, int], object],
        settled: Callable[[], bool],
    ) -> None:
        keep = reuse.keep if reuse else lambda shard, outcome: None
        played = 0
        try:
            with closing(workers.play(self._shards(reuse), self._players, keep)) as results:
                for shard, outcome in results:
                    with deferred():
                        self._take(shard, outcome)
                    played += shard.games
                    progress(played, self.planned)
                    if settled():
                        break
        except BaseException:
            with suppress(BotError):  # it must not hide the first error
                self._count_the_rest()
            raise
        self._count_the_rest()

    def _shards(self, reuse: Reuse | None) -> Iterator[Shard]:
        """By their first deal across the schedules, so that a partial result covers them all."""
        for shard in merge(*map(cut, self._wholes), key=lambda shard: shard.deals.start):
            if reuse:
                shard, earlier = reuse.with_known(shard, self._players)
                self._earlier[id(shard)] = earlier
            yield shard

    def _take(self, shard: Shard, outcome: Outcome) -> None:
        size = shard.rules.num_players
        for seating in self._earlier.pop(id(shard), []):
            self.reused += len(seating) * size
            for entrant in set(seating.ravel().tolist()):
                self.reused_by[entrant] += int((seating == entrant).any(axis=1).sum()) * size
        if not shard.schedule.adjusted or shard.judges_luck:
            self._count_together(id(shard.schedule))  # so that the deals stay in order
            self._count(shard, outcome)
            return
        waiting = self._uncounted[id(shard.schedule)]
        waiting.append((shard, outcome))
        so_far = range(waiting[0][0].deals.start, shard.deals.stop)
        if replace(shard, stints=[so_far]).judges_luck:
            self._count_together(id(shard.schedule))

    def _count(self, shard: Shard, outcome: Outcome) -> None:
        self.files.add(shard, outcome, self._tally.add(shard, outcome, first_guess(shard)))

    def _count_together(self, schedule: int) -> None:
        if waiting := self._uncounted.pop(schedule, None):
            shard, outcome = joined(*zip(*waiting, strict=True))
            self._count(shard, outcome._replace(luck=luck_of(shard, outcome.moves, self._players)))

    def _count_the_rest(self) -> None:
        with deferred():
            for schedule in list(self._uncounted):
                self._count_together(schedule)
