"""What the acting player knows, for each game of a batch."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core import (
    DECK,
    NO_SUIT,
    NOBODY,
    SUITS,
    Backend,
    Log,
    NumpyBackend,
    Rows,
    action_of,
    byte_of,
    is_over,
    kernels,
    round_number,
    run_shared,
    seat_of,
    unpack,
)
from ..core import layout as at
from ..encodings import ENCODINGS, AnyEncoding, checked_encoding
from ..encodings.base import Observations
from ..encodings.flat import observe
from ..encodings.own import own_observations
from ..util.checks import show
from ..util.pickling import stored
from .codecs import BACKEND, ROWS
from .past import earlier_turns
from .rules import Rules

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Games = int | slice | Sequence[int] | Ints | Bools  # a choice among the games, as NumPy takes it


@stored(rows=("_rows", ROWS), log="_log", seats="_seats", backend=("_backend", BACKEND))
class View:
    """A snapshot of one seat's knowledge in each game: its own hand, and what everyone has seen.

    It holds no other hand, no seed and no link to the game. Seats are numbered as at the table,
    -1 stands for no seat or no suit, and each property gives a new array. `view[games]` picks
    some of the games. Get one from `Batch.view()` or `env.unwrapped.view()`.
    """

    def __init__(self, rows: Rows, log: Log, seats: Ints, rules: Rules, backend: Backend) -> None:
        self._rows = rows
        self._log = log
        self._seats = seats
        self._backend = backend
        self.rules = rules

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, games: Games) -> "View":
        chosen = indices(games, len(self))
        rows = self._rows.take(chosen, 0)
        log = self._log.take(chosen, 0)
        return View(rows, log, self._seats.take(chosen), self.rules, self._backend)

    def __repr__(self) -> str:
        return f"<View of {len(self)} game(s), {self.rules}>"

    def observe(self, dtype: DTypeLike = np.int8) -> NDArray[Any]:
        """(games, features): the same observation as the environments give."""
        return observe(self._backend, self._rows, self._seats, dtype)

    def encode(self, encoding: AnyEncoding = "flat") -> Observations:
        """(games, ...): the observation in one of `ENCODINGS`, or in an encoding of your own."""
        if not isinstance(encoding := checked_encoding(encoding), str):
            return own_observations(encoding, self)
        parts = self._backend, self._rows, self._log, self._seats
        return ENCODINGS[encoding].encode_rows(self.rules, *parts)

    def past(self) -> tuple["View", Ints]:
        """The views that the seat had at its earlier turns in each game, oldest first.

        Forced turns are among them. The second result, (turns,), rises, and says which game of
        this view each turn is from.
        """
        rows, games = earlier_turns(self._rows, self._log, self._seats)
        log = self._log.take(games, 0)
        seats = self._seats.take(games)
        return View(rows, log, seats, self.rules, self._backend), games

    def action_mask(self) -> NDArray[np.int8]:
        """(games, actions): 1 for each legal action. All zero in a finished game."""
        return self._backend.mask(self._rows, self.rules.num_actions)

    @property
    def seat(self) -> Ints:
        """(games,): whose knowledge this is."""
        return self._seats.copy()

    @property
    def done(self) -> Bools:
        """(games,)"""
        return np.asarray(is_over(self._rows.T, 0))

    @property
    def round(self) -> Ints:
        """(games,), from 1."""
        return np.asarray(round_number(self._rows.T, 0))

    @property
    def hand_size(self) -> Ints:
        """(games,): the cards dealt to each player this round."""
        return self._rows[:, at.HAND_SIZE].copy()

    @property
    def hand(self) -> Bools:
        """(games, 52)"""
        return _flags(self._rows[np.arange(len(self)), at.HAND + self._seats], DECK)

    @property
    def turned_up(self) -> Bools:
        """(games, 52): one card in round 1, and none later."""
        return _flags(self._rows[:, at.TURNED_UP], DECK)

    @property
    def trick(self) -> Bools:
        """(games, 52): the cards on the table."""
        return _flags(self._rows[:, at.TRICK], DECK)

    @property
    def played(self) -> Bools:
        """(games, players, 52): the cards played this round, those on the table included."""
        return _flags(self._rows[:, at.PLAYED : at.PLAYED + self.rules.num_players], DECK)

    @property
    def voids(self) -> Bools:
        """(games, players, 4): the suits that a seat has failed to follow this round."""
        players = self.rules.num_players
        return _flags(self._rows[:, at.VOIDS], players * SUITS).reshape(-1, players, SUITS)

    @property
    def tricks(self) -> Ints:
        """(games, players): taken this round."""
        return np.asarray(byte_of(self._rows[:, [at.TRICKS]], np.arange(self.rules.num_players)))

    @property
    def alive(self) -> Bools:
        """(games, players): who is still in."""
        return _flags(self._rows[:, at.ALIVE], self.rules.num_players)

    @property
    def waiting(self) -> Bools:
        """(games, players): who is yet to act in this trick, the seat on turn included."""
        return _flags(self._rows[:, at.WAITING], self.rules.num_players)

    @property
    def dogs(self) -> Bools:
        """(games, players)"""
        return _flags(self._rows[:, at.DOGS], self.rules.num_players)

    @property
    def trump(self) -> Ints:
        """(games,): 0-3, or -1 while trumps are to be named."""
        return self._column(at.TRUMP, NO_SUIT)

    @property
    def led(self) -> Ints:
        """(games,): the suit led, or -1 on an empty table."""
        return self._column(at.LED, NO_SUIT)

    @property
    def leader(self) -> Ints:
        """(games,): who leads this trick."""
        return self._column(at.LEADER, NOBODY)

    @property
    def winning(self) -> Ints:
        """(games,): who is winning this trick so far."""
        return self._column(at.WINNING, NOBODY)

    @property
    def caller(self) -> Ints:
        """(games,): who names trumps this round."""
        return self._column(at.CALLER, NOBODY)

    @property
    def history(self) -> NDArray[np.int8]:
        """(games, moves): every action of the game so far, in order, and then -1."""
        return self._so_far(action_of(self._log))

    @property
    def history_seats(self) -> NDArray[np.int8]:
        """(games, moves): who made each action of `history`, and then -1."""
        return self._so_far(seat_of(self._log))

    def _so_far(self, values: Log) -> NDArray[np.int8]:
        made = np.arange(values.shape[1]) < self._rows[:, [at.MOVES]]
        return np.where(made, values.astype(np.int8), np.int8(-1))

    def _column(self, column: int, none: int) -> Ints:
        values = self._rows[:, column]
        return np.where(values == none, -1, values)


def _flags(words: Ints, size: int) -> Bools:
    return unpack(words, size).view(np.bool_)


def indices(games: Games, total: int) -> Ints:
    if type(games) is int and -total <= games < total:
        return np.array([games])
    try:
        chosen = np.arange(total)[list(games) if type(games) is tuple else games]
    except (IndexError, ValueError) as error:
        reason = str(error)
    else:
        if chosen.ndim < 2:
            return chosen.ravel()
        reason = "games are chosen along one axis"
    raise _NoSuchGames(f"{show(games)} does not choose among {total:,} game(s): {reason}")


class _NoSuchGames(IndexError, ValueError):
    """As an index it ends a loop, and as an argument it is bad input."""


def view_of(
    rows: Rows, log: Log, rules: Rules, backend: Backend | None = None, seats: Ints | None = None
) -> View:
    """What `seats` (by default those on turn) may know. It takes over the rows and the log."""
    seats = rows[:, at.TURN].copy() if seats is None else seats
    backend = backend or NumpyBackend()
    run_shared(backend, kernels.conceal, rows, seats)
    return View(rows, log, seats, rules, backend)


def encoded(
    encoding: AnyEncoding, rules: Rules, backend: Backend, rows: Rows, log: Log, seats: Ints
) -> Observations:
    """From rows that hold every hand. Only a built-in encoding is trusted with them."""
    if isinstance(encoding := checked_encoding(encoding), str):
        return ENCODINGS[encoding].encode_rows(rules, backend, rows, log, seats)
    return view_of(rows.copy(), log.copy(), rules, backend, seats.copy()).encode(encoding)


class Holder(Protocol):
    """A batch or a view. Compiled bots and search reach the raw state through the three below."""

    _rows: Rows
    _log: Log
    _backend: Backend


def rows_of(games: Holder) -> Rows:
    return games._rows


def log_of(games: Holder) -> Log:
    return games._log


def backend_of(games: Holder) -> Backend:
    return games._backend
