"""Many games, stepped together."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Never, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..core import (
    INT_MAX,
    PER_TRICK,
    RANKS,
    REWARDS,
    Backend,
    Log,
    NumbaBackend,
    NumpyBackend,
    Rows,
    byte_of,
    family_seed,
    fresh_seed,
    is_over,
    kernels,
    next_seed,
    numba_problem,
    unpack,
)
from ..core import layout as at
from ..encodings import AnyEncoding
from ..encodings.base import Observations
from ..encodings.flat import ON_TURN, full_state, observe
from ..util.checks import (
    flag,
    flags,
    is_list,
    known_names,
    one_of,
    valid_seed,
    whole_number,
    whole_numbers,
)
from ..util.pickling import stored
from .actions import POLICIES, IllegalActionError, as_actions, explain, warn_of_forfeit
from .codecs import BACKEND, ROWS
from .events import Reward, RewardFunction, checked_reward, paid
from .record import games_at
from .rules import HouseRules, Rules, blank_log, blank_rows, rules_from
from .single import Game
from .view import Bools, Games, Ints, View, encoded, indices, view_of

MAX_GAMES = 2**22
BACKENDS = ("auto", "numpy", "numba")

Seeds = int | Sequence[int] | NDArray[np.integer] | None
Seats = int | Sequence[int] | NDArray[np.integer] | None
Records = Mapping[str, object] | Iterable[Mapping[str, object]]
B = TypeVar("B", bound="Batch")


def choose_backend(name: str, threads: int = 1) -> Backend:
    name = one_of("backend", name, BACKENDS)
    threads = whole_number("threads", threads, 1, 1024)
    if name != "numpy" and not numba_problem():
        return NumbaBackend(threads)
    if name == "numba":
        raise ValueError(f"Numba cannot be imported ({numba_problem()}); use backend='numpy'")
    return NumpyBackend()


@stored(
    rows=("_rows", ROWS),
    log="_log",
    backend=("_backend", BACKEND),
    autoreset="_autoreset",
    reward="_reward",
    forfeits="_forfeits",
    warned="_warned",
    refused="_refused",
)
class Batch:
    """`games` independent games at tables of one size.

    `seed` is one integer, from which each game's own is drawn, or a sequence with a seed for each
    game. With `autoreset`, the step that ends a game also deals the next one in its slot. Without,
    a finished game pays nothing more and ignores its action. `threads` lets Numba split batches
    of 32,768 games or more, and changes no result.
    """

    def __init__(
        self,
        games: int,
        num_players: int = Rules.num_players,
        *,
        seed: Seeds = None,
        backend: str = "auto",
        autoreset: bool = False,
        reward: Reward = "win",
        illegal_action: str = "raise",
        threads: int = 1,
        **house_rules: Unpack[HouseRules],
    ) -> None:
        games = whole_number("games", games, 1, MAX_GAMES)
        self.rules = rules_from({"num_players": num_players, **house_rules})
        self._autoreset = flag("autoreset", autoreset)
        self._reward = checked_reward(reward)
        self._forfeits = one_of("illegal_action", illegal_action, POLICIES) == "forfeit"
        self._warned = False
        seeds = game_seeds(seed, games)
        self._backend = choose_backend(backend, threads)
        self._rows = blank_rows(self.rules, games)
        self._log = blank_log(self.rules, games)
        self._refused = np.zeros(games, np.bool_)
        self._backend.run(kernels.start, self._rows, seeds)

    @staticmethod
    def from_records(
        records: Records,
        move: int | Sequence[int] | Ints | None = None,
        *,
        seed: int | None = None,
        backend: str = "auto",
        autoreset: bool = False,
        reward: Reward = "win",
        illegal_action: str = "raise",
        threads: int = 1,
        **rules: Never,
    ) -> "Batch":
        """Recorded games after `move` actions, trump calls counted, or else as they were left.

        `move` is one number, or one for each record. The records set the rules, and must agree.
        `seed` deals the later rounds of those records that have no seed of their own.
        """
        games = games_at(records, move, seed, rules)
        known_names(
            "option", rules, ("backend", "autoreset", "reward", "illegal_action", "threads")
        )
        return batch_from(
            games,
            backend=backend,
            autoreset=autoreset,
            reward=reward,
            illegal_action=illegal_action,
            threads=threads,
        )

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, games: Games) -> Self:
        """Some of the games, as an independent batch."""
        chosen = indices(games, len(self))
        twin = with_games(self, self._rows.take(chosen, 0), self._log.take(chosen, 0))
        twin._refused = self._refused[chosen]
        return twin

    def __setitem__(self, games: Games, other: "Batch") -> None:
        """Replace some games with copies of another batch's: one for each, or one for all."""
        chosen = indices(games, len(self))
        if not isinstance(other, Batch) or other.rules != self.rules:
            raise ValueError(f"these games can be replaced only by a Batch with {self.rules}")
        if len(other) not in (1, len(chosen)):
            raise ValueError(f"{len(other):,} games cannot replace {len(chosen):,}")
        self._rows[chosen] = other._rows
        self._log[chosen] = other._log
        self._refused[chosen] = other._refused

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} game(s) on {self.backend}, {self.rules}>"

    def __copy__(self) -> Self:
        return self.copy()

    @property
    def backend(self) -> str:
        """Which of "numpy" and "numba" is in use."""
        return self._backend.name

    @property
    def reward(self) -> Reward:
        """The name or the function that pays for each step."""
        return self._reward

    @property
    def seeds(self) -> Ints:
        """(games,): game i is the game of `env.reset(seed=seeds[i])`."""
        return self._rows[:, at.SEED].copy()

    @property
    def current_player(self) -> Ints:
        """(games,): the seat on turn. In a finished game, a seat that is still in."""
        return self._rows[:, at.TURN].copy()

    @property
    def done(self) -> Bools:
        """(games,)"""
        return np.asarray(is_over(self._rows.T, 0))

    @property
    def forfeited(self) -> Bools:
        """(games,): the games that the last step ended by an illegal action."""
        return self._refused.copy()

    @property
    def winner(self) -> Ints:
        """(games,): the winning seat, or -1."""
        alone = np.bitwise_count(self._rows[:, at.ALIVE]) == 1
        return np.where(alone, self._rows[:, at.TURN], -1)

    @property
    def alive(self) -> Bools:
        """(games, players): who is still in."""
        return unpack(self._rows[:, at.ALIVE], self.rules.num_players).view(np.bool_)

    @property
    def knockout_round(self) -> Ints:
        """(games, players): the round in which each seat went out, or 0."""
        return np.asarray(byte_of(self._rows[:, [at.OUT_IN]], np.arange(self.rules.num_players)))

    @property
    def places(self) -> Ints:
        """(games, players): one more than the number of players who have lasted longer."""
        lasted = np.where(self.alive, RANKS + 1, self.knockout_round).astype(np.int8)
        return np.asarray(1 + (lasted[:, None, :] > lasted[:, :, None]).sum(axis=2))

    def observe(
        self, dtype: DTypeLike | None = None, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """(games, features) for the seats on turn: int8, unless `dtype` or `out` says otherwise."""
        return observe(self._backend, self._rows, ON_TURN, dtype, out)

    def action_mask(self) -> NDArray[np.int8]:
        """(games, actions): 1 for each legal action. All zero in a finished game."""
        return self._backend.mask(self._rows, self.rules.num_actions)

    def encode(self, encoding: AnyEncoding = "flat", seat: Seats = None) -> Observations:
        """(games, ...): what a `view` of these seats gives, in one of `ENCODINGS` or your own."""
        parts = self._backend, self._rows, self._log, self._observers(self._rows, seat)
        return encoded(encoding, self.rules, *parts)

    def state(self) -> NDArray[np.float32]:
        """(games, 987): all of each game, for a centralized critic and never for a player.

        That is seat 0's `flat` observation, every hand (7 x 52), and the seat on turn (7).
        """
        return full_state(self.encode("flat", seat=0), self._rows)

    def view(self, games: Games | None = None, seat: Seats = None) -> View:
        """What the seats on turn know, in all the games or in some of them.

        `seat` asks instead for one seat, or for one in each of those games.
        """
        chosen = np.arange(len(self)) if games is None else indices(games, len(self))
        rows = self._rows.take(chosen, 0)
        log = self._log.take(chosen, 0)
        return view_of(rows, log, self.rules, self._backend, self._observers(rows, seat))

    def random_actions(self, rng: np.random.Generator) -> Ints:
        """(games,): uniform over the legal actions, and 0 in a finished game."""
        return random_actions(self._backend, self._rows, rng)

    def step(
        self, actions: ArrayLike, where: Bools | None = None
    ) -> tuple[NDArray[np.float32], Bools]:
        """Make one move in each game, or only `where` a flag (games,) is set.

        Returns rewards (games, players) and done (games,).
        """
        moves, refused = self._screen(actions, where)
        if isinstance(self._reward, str):
            rewards, done = self._play(moves, refused, REWARDS.index(self._reward), self._autoreset)
        else:
            rewards, done = self._play_for(self._reward, moves, refused)
        self._refused = refused
        return rewards, done

    def reset(self, seed: Seeds = None) -> None:
        """Deal new games from `seed`, or without one the games that follow these."""
        seeds = next_seed(self.seeds) if seed is None else game_seeds(seed, len(self))
        self._backend.run(kernels.start, self._rows, seeds)
        self._refused = np.zeros(len(self), np.bool_)

    def copy(self) -> Self:
        """An independent batch that plays on identically, later deals included."""
        return self[:]

    def _play(
        self, moves: Ints, refused: Bools, scheme: int, autoreset: bool
    ) -> tuple[NDArray[np.float32], Bools]:
        rewards = np.zeros((len(moves), self.rules.num_players), np.float32)
        done = np.empty(len(moves), np.bool_)
        results = (rewards, done, scheme, autoreset)
        self._backend.run(kernels.step, self._rows, moves, self._log, *results)
        if self._forfeits and np.count_nonzero(refused):
            self._backend.run(kernels.give_up, self._rows, refused, *results)
        return rewards, done

    def _play_for(
        self, reward: RewardFunction, moves: Ints, refused: Bools
    ) -> tuple[NDArray[np.float32], Bools]:
        """As `_play`, for a user's reward. Games that do not move pay nothing."""
        before = self._rows.copy()
        were_in = self.alive
        moving = ~self.done & ((moves != kernels.WAIT) | refused)
        tricks, done = self._play(moves, refused, PER_TRICK, False)
        try:
            rewards = np.where(moving[:, None], paid(reward, tricks, were_in, self.alive), 0)
        except BaseException:
            self._rows[:] = before
            raise
        if self._autoreset and (ended := moving & done).any():
            following = self[ended]
            following.reset()
            self._rows[ended] = following._rows
        return rewards.astype(np.float32), done

    def _observers(self, rows: Rows, seat: Seats) -> Ints:
        if seat is None:
            return rows[:, at.TURN].copy()
        last = self.rules.num_players - 1
        if not is_list(seat):
            return np.full(len(rows), whole_number("seat", seat, 0, last))
        return whole_numbers("seat", seat, len(rows), 0, last)

    def _screen(self, given: ArrayLike, where: Bools | None) -> tuple[Ints, Bools]:
        """The actions, each legal or WAIT, and which of them forfeit. No game changes here."""
        actions = as_actions(given, len(self._rows))
        refused = np.empty(len(actions), np.bool_)
        self._backend.run_straight(kernels.refuse, self._rows, actions, refused)
        if where is not None:
            where = flags("where", where, len(actions))
            refused &= where
            actions = np.where(where, actions, kernels.WAIT)
        if not np.count_nonzero(refused):
            return actions, refused

        # What is not an action at all is a fault in the program, and never just a bad move.
        unknown = refused & ((actions < 0) | (actions >= self.rules.num_actions))
        game = int(np.argmax(unknown if unknown.any() else refused))
        reason = explain(self._rows[game].tolist(), int(actions[game]))
        reason = f"game {game}: {reason}" if len(self) > 1 else reason
        if unknown.any() or not self._forfeits:
            raise IllegalActionError(reason)
        if not self._warned:
            warn_of_forfeit(reason)
            self._warned = True
        actions[refused] = kernels.WAIT
        return actions, refused


def game_seeds(seed: object, games: int) -> Ints:
    if not is_list(seed):
        family = fresh_seed() if seed is None else valid_seed(seed)
        return np.asarray(family_seed(family, np.arange(games)))
    return whole_numbers("seed", seed, games, 0, INT_MAX)


def check_rng(rng: object) -> np.random.Generator:
    if not isinstance(rng, np.random.Generator):
        raise ValueError(f"rng must be a NumPy Generator, as from default_rng(), not {rng!r}")
    return rng


def random_actions(backend: Backend, rows: Rows, rng: np.random.Generator) -> Ints:
    uniforms = check_rng(rng).random(len(rows))
    actions = np.empty(len(rows), np.int64)
    backend.run_straight(kernels.pick, rows, uniforms, actions)
    return actions


def still_playing(batch: Batch, seats: int | Ints) -> Bools:
    """(games,): where play goes on, and any of a set of seats, given as bits, is still in."""
    return np.asarray((batch._rows[:, at.ALIVE] & seats != 0) & ~batch.done)


def moves_made(batch: Batch) -> Ints:
    """(games,): how many moves each game has had."""
    return batch._rows[:, at.MOVES].copy()


def with_games(batch: B, rows: Rows, log: Log) -> B:
    """A batch with the same options that plays on from these rows and log, and takes them over."""
    twin = object.__new__(type(batch))
    vars(twin).update(vars(batch), _rows=rows, _log=log, _refused=np.zeros(len(rows), np.bool_))
    return twin


def batch_of(rows: Rows, log: Log, rules: Rules, **options: Any) -> Batch:
    """`with_games`, for a batch that is made with these options."""
    return with_games(Batch(1, seed=0, **vars(rules), **options), rows, log)


def batch_from(games: Sequence[Game], **options: Any) -> Batch:
    """A batch that plays on from copies of these games, which share their rules."""
    rows, log = map(np.concatenate, zip(*(game.arrays() for game in games), strict=True))
    return batch_of(rows, log, games[0].rules, **options)
