"""One game in plain Python, which remembers how it went."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from .core import layout as at
from .core.ops import count
from .core.rules import end_round, forfeit, move, next_round, start_game
from .core.sets import KNOCK, byte_of, has
from .rules import Rules, blank_row
from .view import View, view_of

Row = list[int]


class Game:
    """The state as a list, which the core's rules run on with no NumPy and no compiling.

    `deals` has the state at the start of each round, and `moves` that round's actions.
    """

    def __init__(self, rules: Rules, row: Row) -> None:
        self.rules = rules
        self.row = row
        self.deals = [row.copy()]
        self.moves: list[list[int]] = [[]]
        self.forfeited_by: int | None = None

    @classmethod
    def dealt(cls, rules: Rules, seed: int, actions: Iterable[int] = ()) -> Self:
        row = blank_row(rules)
        start_game(row, 0, seed)
        game = cls(rules, row)
        for action in actions:
            game.play(action)
        return game

    @property
    def over(self) -> bool:
        return self.row[at.LEGAL] == 0

    @property
    def winner(self) -> int | None:
        return self.row[at.TURN] if count(self.row[at.ALIVE]) == 1 else None

    def allows(self, action: int) -> bool:
        return action >= 0 and self.row[at.LEGAL] >> action & 1 == 1

    def play(self, action: int) -> int:
        """Make a legal move, and deal on if it ends the round. Returns the change in TRICKS."""
        row = self.row
        before = row[at.TRICKS]
        move(row, 0, action)
        taken = row[at.TRICKS] - before
        self.moves[-1].append(action)
        if row[at.TRICKS_LEFT] == 0 and end_round(row, 0):
            next_round(row, 0)
            self.deals.append(row.copy())
            self.moves.append([])
        return taken

    def forfeit(self) -> None:
        self.forfeited_by = self.row[at.TURN]
        forfeit(self.row, 0)

    def view(self) -> View:
        return view_of(np.array([self.row]), self.rules)

    def history(self, first_round: int = 0) -> Iterator[tuple[Row, int]]:
        """Each move, with the state that it was made in."""
        for deal, moves in zip(self.deals[first_round:], self.moves[first_round:], strict=True):
            row = deal.copy()
            for action in moves:
                yield row.copy(), action
                move(row, 0, action)

    def after(self, moves: int) -> "Game":
        """The game as it stood after this many moves."""
        game = Game(self.rules, self.deals[0].copy())
        for number, actions in enumerate(self.moves):
            if moves < 0:
                break
            game.deals[number:], game.moves[number:] = [self.deals[number]], [[]]
            game.row = self.deals[number].copy()
            for action in actions[:moves]:
                game.play(action)
            moves -= len(actions)
        return game


def trick_on_table(row: Row) -> dict[int, int]:
    """Each seat's card or knock in this trick, in the order of play."""
    players, trick = row[at.NUM_PLAYERS], {}
    for seat in ((row[at.LEADER] + n) % players for n in range(players)):
        if card := row[at.PLAYED + seat] & row[at.TRICK]:
            trick[seat] = card.bit_length() - 1
        elif has(row[at.DOGS] & ~row[at.WAITING], seat) and not row[at.PLAYED + seat]:
            trick[seat] = KNOCK
    return trick


def place_of(row: Row, seat: int) -> int:
    """A seat's final place, or 0 while it is still playing."""
    if has(row[at.ALIVE], seat):
        return int(row[at.LEGAL] == 0)
    out_in = [byte_of(row[at.OUT_IN], other) for other in range(row[at.NUM_PLAYERS])]
    return int(1 + count(row[at.ALIVE]) + sum(other > out_in[seat] for other in out_in))
