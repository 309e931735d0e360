"""One agent's copies, random numbers and time. It is the same code in a host and outside one."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, takewhile
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...core import working_time
from ...game.actions import IllegalActionError, as_actions, checked_actions
from ...game.batch import Batch
from ...game.rules import Rules
from ...game.view import Floats, Ints, View, rows_of
from ..capabilities import agreed_time_limit, close, is_compiled, is_quick, moves_singly
from ..copying import Original
from ..generators import global_generators, next_numbers, reseed
from ..loading import ready_agent
from ..protocol import Agent
from .clock import NO_GAME, UNTIMED, Clock, Fault

SLACK = 20  # how many times slower than its slowest yet an agent may be, before it counts as hung
QUICKEST = 1e-9  # a pace, so that one which was measured is never 0
OPTIONAL_METHODS = ("probabilities", "preferences", "chances")
UNUSED = np.random.default_rng(0).bit_generator.state

T = TypeVar("T")


class Traits(NamedTuple):
    """What an agent says of itself. Only `draws` is found by trying, and only if it is quick."""

    quick: bool
    compiled: bool
    moves_singly: bool
    draws: bool
    methods: tuple[str, ...]  # those of OPTIONAL_METHODS that it has
    preferences_are: str | None


class Stream(NamedTuple):
    """The random numbers for some games, which are the same whatever is played beside them."""

    entropy: tuple[int, ...]
    child: int

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.entropy, spawn_key=[self.child]))


@dataclass
class _Copy:
    agent: Agent
    generators: list[Any]  # that it holds
    limit: float  # for one move
    pace: float = 0.0  # its slowest yet, in seconds a move
    draws: bool = False  # it has been seen to use a random number
    spare_rng: np.random.Generator = field(default_factory=partial(np.random.default_rng, 0))


class Player:
    """Copies of an agent are known by number. Each is made on first need, and kept until `end`.

    `in_its_modules` are the generators that all its copies share. It is None for an agent of ours,
    which draws only from the generator that it is given.
    """

    def __init__(
        self,
        original: Original,
        time_limit: float | None,
        in_its_modules: list[Any] | None,
        clock: Clock | None = None,
    ) -> None:
        self._original = original
        self._moves_singly = moves_singly(original.agent)
        self._time_limit = time_limit
        self._in_its_modules = in_its_modules
        self._clock = clock or Clock()
        self._copies: dict[int, _Copy] = {}
        self.begin({})

    def traits(self, rules: Rules | None) -> Traits:
        agent = self._original.agent
        meaning = getattr(agent, "preferences_are", None)
        return Traits(
            quick=is_quick(agent),
            compiled=is_compiled(agent),
            moves_singly=self._moves_singly,
            draws=bool(rules and is_quick(agent) and self._draws_in_an_opening(rules)),
            methods=tuple(name for name in OPTIONAL_METHODS if hasattr(agent, name)),
            preferences_are=None if meaning is None else str(meaning),
        )

    def begin(self, streams: Mapping[int, Stream]) -> None:
        """Take the streams that `moves` will refer to, and count its effort afresh."""
        self._seconds = 0.0
        self._moves = 0
        self._streams = streams
        self._generators: dict[int, np.random.Generator] = {}

    def moves(self, view: View, copies: Ints, streams: Ints, step: int) -> Ints:
        """(games,): the moves of one step. `copies` and `streams` (games,) say whose each game is.

        The streams are in order. An agent that answers in batches is asked about them
        all at once if it draws no random number for that, and otherwise about each stream's.
        """
        if self._moves_singly:
            return _legal(self._singly(view, copies, streams, step), view)
        return _legal(self._in_batches(view, streams, step), view)

    def act(self, number: int, view: View, rng: np.random.Generator) -> tuple[Ints, Any]:
        """A copy's moves, and the state that `rng` is left in. Any other draw moves that on too."""
        copy = self._copy(number)
        if not self._moves_singly:
            self._paced(copy, view)
        before = repr(rng.bit_generator.state)
        key = zlib.crc32(before.encode())
        reseed(self._other_generators(copy), key)
        games = range(len(view))
        if self._moves_singly:
            actions = np.array(self._one_by_one(copy, view, games, lambda game: rng), np.int64)
        else:
            actions = self._ask(copy, view, games, rng)
        if self._has_drawn(copy, key) and repr(rng.bit_generator.state) == before:
            rng.random()
        return _legal(actions, view), rng.bit_generator.state

    def scores(self, number: int, method: str, view: View, *arguments: object) -> Floats:
        """What one of a copy's OPTIONAL_METHODS returns."""
        copy = self._paced(self._copy(number), view)

        def call() -> Floats:
            return np.asarray(getattr(copy.agent, method)(view, *arguments), float)

        return self._timed(copy, len(view), NO_GAME, call)

    def prepare(self, number: int, rules: Rules) -> None:
        self._clock.watched(UNTIMED, NO_GAME, ready_agent, self._copy(number).agent, rules)

    def effort(self) -> tuple[float, int]:
        """The seconds and the moves since `begin`."""
        return self._seconds, self._moves

    def end(self, only: int | None = None) -> None:
        """Close all the copies, or only one."""
        closing = [self._copies.pop(one) for one in list(self._copies) if only in (None, one)]
        for copy in [] if self._original.shared else closing:
            self._clock.watched(copy.limit, NO_GAME, close, copy.agent)

    def _singly(self, view: View, copies: Ints, streams: Ints, step: int) -> Ints:
        actions = np.empty(len(view), np.int64)
        stream_of = streams.tolist()
        place_of = (np.arange(len(view)) - streams.searchsorted(streams)).tolist()
        has_choice = (view.action_mask().sum(axis=1) > 1).tolist()

        def rng_for(copy: _Copy, game: int) -> np.random.Generator:
            if has_choice[game]:  # seeding takes as long as a simple bot's move
                self._seed(copy, stream_of[game], step, place_of[game])
            return self._generator(stream_of[game])

        for number in np.unique(copies).tolist():
            copy = self._copy(number)
            games = np.flatnonzero(copies == number).tolist()
            actions[games] = self._one_by_one(copy, view, games, partial(rng_for, copy))
        return actions

    def _in_batches(self, view: View, streams: Ints, step: int) -> Ints:
        copy = self._paced(self._copy(0), view)
        if streams[0] != streams[-1] and not copy.draws:
            actions = self._on_trial(copy, partial(self._ask, copy, view, range(len(view))))
            if not copy.draws:
                return actions
        actions = np.empty(len(view), np.int64)
        starts = np.flatnonzero(np.diff(streams)) + 1
        for first, stop in pairwise([0, *starts.tolist(), len(view)]):
            stream = int(streams[first])
            self._seed(copy, stream, step, 0)
            actions[first:stop] = self._ask(copy, view, range(first, stop), self._generator(stream))
        return actions

    def _copy(self, number: int) -> _Copy:
        def make() -> _Copy:
            agent, generators = self._original.copy()
            return _Copy(agent, generators, agreed_time_limit(agent, self._time_limit))

        if number not in self._copies:
            self._copies[number] = self._clock.watched(UNTIMED, NO_GAME, make)
        return self._copies[number]

    def _paced(self, copy: _Copy, view: View) -> _Copy:
        """The limit is for a move, and to allow it for each game would hide a hang for hours.

        So the agent is first timed on one game, and each further game adds a multiple of that.
        """
        if not copy.pace and len(view) > 1:
            hardest = int(view.action_mask().sum(axis=1).argmax())
            self._on_trial(copy, partial(self._ask_about, copy, view, hardest))
        return copy

    def _draws_in_an_opening(self, rules: Rules) -> bool:
        with suppress(Fault):  # it will come again, in a game that can be shown
            try:
                return self._paced(self._copy(0), Batch(2, seed=0, rules=rules).view()).draws
            finally:
                self.end()
        return True

    def _other_generators(self, copy: _Copy) -> list[Any]:
        if self._in_its_modules is None:
            return []
        # Torch's comes last, so that whether it is imported changes no other's seed.
        return copy.generators + self._in_its_modules + global_generators()

    def _seed(self, copy: _Copy, stream: int, step: int, place: int) -> None:
        """Set the other generators for one call."""
        reseed(self._other_generators(copy), hash((self._streams[stream], step, place)))

    def _generator(self, stream: int) -> np.random.Generator:
        if stream not in self._generators:
            self._generators[stream] = self._streams[stream].generator()
        return self._generators[stream]

    def _on_trial(self, copy: _Copy, ask: Callable[[np.random.Generator], T]) -> T:
        """Ask with random numbers that belong to no game, and note whether any was used."""
        reseed(self._other_generators(copy), 0)
        answer = ask(copy.spare_rng)
        bits = copy.spare_rng.bit_generator
        spawned = getattr(bits.seed_seq, "n_children_spawned", 0)
        if spawned or bits.state != UNUSED or self._has_drawn(copy, 0):
            copy.draws = True
        return answer

    def _has_drawn(self, copy: _Copy, key: int) -> bool:
        """From any other generator, since they were seeded with this key."""
        generators = self._other_generators(copy)
        following = next_numbers(generators)
        reseed(generators, key)
        return following != next_numbers(generators)

    def _ask(self, copy: _Copy, view: View, games: range, rng: np.random.Generator) -> Ints:
        if len(games) == 1:
            return np.array([self._ask_about(copy, view, games.start, rng)])
        some = view if len(games) == len(view) else view[games.start : games.stop]
        try:
            answer = self._timed(copy, len(games), NO_GAME, copy.agent.act, some, rng)
            return _as_moves(answer, len(games))
        except Fault:
            # Find the game that is to blame, if one is, and if that does not take long.
            give_up = working_time() + copy.limit
            for game in takewhile(lambda _: working_time() < give_up, games):
                self._ask_about(copy, view, game, rng)
            raise

    def _one_by_one(
        self,
        copy: _Copy,
        view: View,
        games: Sequence[int],
        rng_for: Callable[[int], np.random.Generator],
    ) -> list[int]:
        """A `Bot` can give its moves as it goes, which spares it a view for each game."""
        act: Any = copy.agent.act
        if not hasattr(act, "move_by_move"):
            return [self._ask_about(copy, view, game, rng_for(game)) for game in games]
        moves = act.move_by_move(act.__self__, view[games], map(rng_for, games))
        return [self._timed(copy, 1, game, next, moves) for game in games]

    def _ask_about(self, copy: _Copy, view: View, game: int, rng: np.random.Generator) -> int:
        answer = self._timed(copy, 1, game, copy.agent.act, view[game], rng)
        return int(_as_moves([answer] if np.isscalar(answer) else answer, 1, game)[0])

    def _timed(
        self, copy: _Copy, games: int, game: int, call: Callable[..., T], *arguments: object
    ) -> T:
        games = max(games, 1)
        limit = copy.limit + (games - 1) * min(SLACK * copy.pace, copy.limit)
        answer, seconds = self._clock.timed(limit, game, call, *arguments)
        self._seconds += seconds
        self._moves += games
        copy.pace = max(copy.pace, seconds / games, QUICKEST)
        return answer


def _as_moves(answer: object, games: int, game: int = NO_GAME) -> Ints:
    try:
        return as_actions(answer, games)
    except IllegalActionError as error:
        raise Fault(f"gave a bad answer: {error}", game) from None


def _legal(actions: Ints, view: View) -> Ints:
    """A finished game ignores its action."""
    live = np.flatnonzero(~view.done)
    try:
        checked_actions(actions[live], rows_of(view if len(live) == len(view) else view[live]))
    except IllegalActionError as error:
        raise Fault(f"made an illegal move: {error}", int(live[error.game])) from None
    return actions
