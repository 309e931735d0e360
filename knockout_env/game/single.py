"""One game, which remembers how it went."""

from array import array
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core import (
    INT_MAX,
    KNOCK,
    MAX_SEATS,
    REWARDS,
    Buffer,
    Int,
    Log,
    Rows,
    Seats,
    compile_rule,
    count,
    entry,
    forfeit,
    has,
    is_over,
    move,
    pay,
    play_on,
    start_game,
    unpack,
)
from ..core import layout as at
from ..encodings.flat import FEATURES, encode_one, encode_with_mask, full_state
from ..util.pickling import Codec, State
from .actions import explain
from .codecs import COMPILED, ROWS
from .events import Reward, paid
from .rules import Rules, blank_log, blank_row
from .view import View, view_of

Row = MutableSequence[int]

FLOAT = np.dtype(np.float32)
BYTE = np.dtype(np.int8)


class Engine(NamedTuple):
    start: Callable[..., None]
    play: Callable[..., int]
    play_round: Callable[..., tuple[int, int]]
    encode: Callable[..., None]


def _play_round(state: Buffer, game: int, moves: Buffer) -> tuple[int, Int]:
    """As `Game.play_round`. Each of the `moves` that is made becomes its entry for the log."""
    size = state[game + at.HAND_SIZE]
    made = 0
    tricks = 0
    while made < len(moves) and state[game + at.HAND_SIZE] == size:
        action = moves[made]
        if action < 0 or not has(state[game + at.LEGAL], action):
            break
        moves[made] = entry(state[game + at.TURN], action)
        made += 1
        tricks += play_on(state, game, action)
    return made, tricks


@cache
def _engine(compiled: bool) -> Engine:
    if not compiled:
        return Engine(start_game, play_on, _play_round, encode_one)
    return Engine(
        compile_rule(start_game),
        compile_rule(play_on),
        compile_rule(_play_round),
        compile_rule(encode_with_mask),
    )


class Game:
    """The core's rules run on its `row` in plain Python, or compiled if that is asked for.

    `deals` has the state at the start of each round, and `moves` that round's actions. `log` is
    the history that a view shows, which leaves out a call that came with the starting position.
    """

    def __init__(self, rules: Rules, row: Row, compiled: bool = False) -> None:
        self.rules = rules
        self.row: Row = array("q", row)
        self.compiled = compiled
        self.deals = [list(row)]
        self.moves: list[list[int]] = [[]]
        self.log: list[int] = []
        self.forfeited_by: int | None = None
        self._actions = rules.num_actions

    @classmethod
    def dealt(
        cls, rules: Rules, seed: int, actions: Iterable[int] = (), compiled: bool = False
    ) -> Self:
        row = array("q", blank_row(rules))
        _engine(compiled).start(row, 0, seed)
        game = cls(rules, row, compiled)
        for action in actions:
            game.play(action)
        return game

    @property
    def seed(self) -> int:
        return self.row[at.SEED]

    @property
    def turn(self) -> int:
        """The seat on turn. In a finished game, a seat that is still in."""
        return self.row[at.TURN]

    @property
    def alive(self) -> Seats:
        return self.row[at.ALIVE]

    @property
    def over(self) -> bool:
        return bool(is_over(self.row, 0))

    @property
    def winner(self) -> int | None:
        return self.row[at.TURN] if count(self.row[at.ALIVE]) == 1 else None

    @property
    def length(self) -> int:
        """The moves made so far, trump calls counted."""
        return sum(map(len, self.moves))

    def is_in(self, seat: int) -> bool:
        return self.row[at.ALIVE] >> seat & 1 == 1

    def place(self, seat: int) -> int:
        """A seat's final place, or 0 while it is still playing."""
        if self.is_in(seat):
            return int(self.over)
        out_in = self.row[at.OUT_IN].to_bytes(MAX_SEATS, "little")
        later = sorted(out_in, reverse=True).index(out_in[seat])
        return 1 + self.row[at.ALIVE].bit_count() + later

    def allows(self, action: int) -> bool:
        return action >= 0 and self.row[at.LEGAL] >> action & 1 == 1

    def objection(self, action: int, who: str | None = None) -> str:
        """Why an action is not allowed."""
        return explain(self.row, action, who)

    def play(self, action: int) -> int:
        """Make a legal move, and deal on if it ends the round. Returns the change in TRICKS."""
        row = self.row
        size = row[at.HAND_SIZE]
        self.log.append(entry(row[at.TURN], action))
        taken = _engine(self.compiled).play(row, 0, action)
        self.moves[-1].append(action)
        if row[at.HAND_SIZE] != size:
            self._open_round()
        return taken

    def play_round(self, actions: list[int]) -> tuple[int, int]:
        """Make moves while they are legal and the round lasts. -1 is never legal.

        Returns how many were made, and the change in TRICKS.
        """
        size = self.row[at.HAND_SIZE]
        entries = array("q", actions)
        made, tricks = _engine(self.compiled).play_round(self.row, 0, entries)
        self.log += entries[:made]
        self.moves[-1] += actions[:made]
        if self.row[at.HAND_SIZE] != size:
            self._open_round()
        return made, tricks

    def _open_round(self) -> None:
        self.deals.append(list(self.row))
        self.moves.append([])

    def rewards(self, reward: Reward, were_in: Seats, taken: int = 0) -> list[float]:
        """Each seat's pay for the last move, given who was in before it and what it returned."""
        players = self.rules.num_players
        if isinstance(reward, str):
            due = np.empty((1, players))
            pay(self.row, 0, 0, REWARDS.index(reward), were_in, taken, due)
        else:
            before, after = unpack(np.array([[were_in], [self.alive]]), players).view(np.bool_)
            due = paid(reward, [list(taken.to_bytes(players, "little"))], before, after)
        return list(due[0].tolist())

    def deal_instead(self, deal: Row) -> None:
        """Replace the round that has just been dealt."""
        self.row = array("q", deal)
        self.deals[-1] = list(deal)

    def observe(self, seat: int) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        """The seat's observation (features,) and its mask (actions,)."""
        seen = np.empty(FEATURES, FLOAT)
        raw = np.empty(FEATURES, BYTE)
        _engine(self.compiled).encode(self.row, 0, seat, seen, raw)
        return seen, raw[: self._actions]

    def state(self) -> NDArray[np.float32]:
        """As `Batch.state`, for this one game."""
        seen, _ = self.observe(0)
        return full_state(seen[None], np.array([self.row], np.int64)).reshape(-1)

    def forfeit(self) -> None:
        self.forfeited_by = self.row[at.TURN]
        forfeit(self.row, 0)

    def view(self, seat: int | None = None) -> View:
        return view_of(*self.arrays(), self.rules, seats=None if seat is None else np.array([seat]))

    def arrays(self) -> tuple[Rows, Log]:
        """The game as a batch of one holds it."""
        return as_arrays(self.rules, self.row, self.log)

    def whole_log(self) -> list[int]:
        """`log`, and before it the call that came with the starting position, if one did."""
        unlogged = self.moves[0][: self.length - len(self.log)]
        return [entry(self.deals[0][at.TURN], call) for call in unlogged] + self.log

    def history(self, first_round: int = 0) -> Iterator[tuple[Row, int]]:
        """Each move, with the state that it was made in."""
        for deal, moves in zip(self.deals[first_round:], self.moves[first_round:], strict=True):
            row = deal.copy()
            for action in moves:
                yield row.copy(), action
                move(row, 0, action)

    def after(self, moves: int) -> "Game":
        """The game as it stood after this many moves."""
        game = _replayed(
            Game(self.rules, self.deals[0], self.compiled), self.deals, self.moves, moves
        )
        del game.log[: self.length - len(self.log)]
        return game


def _replayed(game: Game, deals: list[list[int]], moves: list[list[int]], limit: int) -> Game:
    for deal, actions in zip(deals, moves, strict=True):
        if limit >= 0:
            game.deal_instead(deal)
            game.play_round(actions[:limit])
            limit -= len(actions)
    return game


def _packed(game: Game) -> State:
    kept = {key: getattr(game, key) for key in ("rules", "compiled", "moves", "forfeited_by")}
    return kept | {"deals": ROWS.pack(game.deals), "unlogged": game.length - len(game.log)}


def _unpacked(data: State) -> Game:
    deals = ROWS.unpack(data["deals"]).tolist()
    game = Game(data["rules"], deals[0], COMPILED.unpack(data["compiled"]))
    del _replayed(game, deals, data["moves"], INT_MAX).log[: data["unlogged"]]
    if data["forfeited_by"] is not None:
        game.forfeit()
    return game


GAME = Codec(_packed, _unpacked)


def as_arrays(rules: Rules, row: Row, entries: list[int]) -> tuple[Rows, Log]:
    rows = np.array([row], np.int64)
    log = blank_log(rules, 1)
    rows[0, at.MOVES] = len(entries)
    log[0, : len(entries)] = entries
    return rows, log


def default_names(players: int) -> list[str]:
    return [f"player_{seat}" for seat in range(players)]


def trick_on_table(row: Row) -> dict[int, int]:
    """Each seat's card or knock in this trick, in the order of play."""
    players = row[at.NUM_PLAYERS]
    trick = {}
    for seat in ((row[at.LEADER] + n) % players for n in range(players)):
        if card := row[at.PLAYED + seat] & row[at.TRICK]:
            trick[seat] = card.bit_length() - 1
        elif has(row[at.DOGS] & ~row[at.WAITING], seat) and not row[at.PLAYED + seat]:
            trick[seat] = KNOCK
    return trick
