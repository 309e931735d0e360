"""Writing a bot one move at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat

import numpy as np

from knockout_env import Move, View
from knockout_env.core import (
    KNOCK,
    NO_SUIT,
    NOBODY,
    SUITS,
    action_of,
    byte_of,
    round_number,
    seat_of,
    suit_cards,
    unseen_cards,
)
from knockout_env.core import layout as at
from knockout_env.game import SUIT_LETTERS, SUIT_NAMES, Ints, members
from knockout_env.game.rows import Row, log_of, rows_of, trick_on_table
from knockout_env.util import listed, stored

MOVES = [Move(action) for action in range(KNOCK + 1)]
PARTS = [suit_cards(suit) for suit in range(SUITS + 1)]  # the last has the calls and the knock
SUITS_IN = [[SUIT_LETTERS[suit] for suit in members(suits)] for suits in range(1 << SUITS)]


@stored()
@dataclass(frozen=True)
class Turn:
    """What the player on turn knows, in one game. Lists by seat have an entry for every seat."""

    seat: int
    round: int
    hand: list[Move]
    legal: list[Move]  # cards; or the four suits when naming trumps; or a dog's card and "knock"
    trump: str | None  # None when you are to name it
    trick: list[Move]  # the cards on the table, in the order played
    winners: list[Move]  # the legal cards that beat the trick so far
    waiting: list[int]  # the seats that act after you in this trick
    winning: int | None  # the seat that is winning the trick so far
    alive: list[int]  # the seats still in
    tricks: list[int]  # by seat
    played: list[list[Move]]  # by seat, this round
    voids: list[list[str]]  # by seat
    unseen: list[Move]  # the cards in other hands or in the stock
    rng: np.random.Generator  # use this for any randomness, so that results repeat
    history: list[Move] = field(default_factory=list)  # every move of the game so far, in order
    history_seats: list[int] = field(default_factory=list)  # who made each
    dogs: list[int] = field(default_factory=list)  # the seats that were dealt a single card

    def describe(self) -> str:
        """All of this round that the player knows, and its moves, as sentences for a prompt."""

        def who(seat: int) -> str:
            return "you" if seat == self.seat else f"player {seat}"

        lines = [
            f"It is round {self.round}, and you are player {self.seat}.",
            f"In order of play, those still in are {listed(map(who, self.alive), 'and')}.",
            f"Trumps are {_suit(self.trump)}." if self.trump else "You are to name trumps.",
            f"Your hand is {listed(self.hand, 'and')}.",
        ]
        for seat in self.alive:
            tricks = self.tricks[seat]
            deeds = [f"taken {tricks} trick{'' if tricks == 1 else 's'}"]
            if self.played[seat]:
                deeds.append(f"played {listed(self.played[seat], 'and')}")
            if self.voids[seat]:
                deeds.append(f"run out of {listed(map(_suit, self.voids[seat]), 'and')}")
            dog = ", a dog with one card," if seat in self.dogs else ""
            if any(self.played) or dog:
                has = "have" if seat == self.seat else "has"
                lines.append(f"{who(seat).capitalize()}{dog} {has} {'; '.join(deeds)}.")
        if self.trick and self.winning is not None:
            cards = ", then ".join(self.trick)
            lines.append(f"This trick so far is {cards}, and {who(self.winning)} is winning it.")
        elif self.trump:
            lines.append("You lead this trick.")
        if self.trump:
            later = listed(map(who, self.waiting), "and") if self.waiting else "nobody"
            lines.append(f"After you, {later} will play to it.")
        moves = (move if self.trump else f"{move} ({_suit(move)})" for move in self.legal)
        return "\n".join([*lines, f"You may choose {listed(moves)}."])


class Bot:
    """Subclass this and write `choose`. The result is an agent like any other."""

    def choose(self, turn: Turn) -> str | int:
        """One of `turn.legal`. Its text ("QS") or its action id will do as well."""
        raise NotImplementedError(f"{type(self).__name__} needs a method choose(self, turn)")

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        return np.array(list(self._move_by_move(view, repeat(rng))), np.int64)

    def _move_by_move(self, view: View, rngs: Iterable[np.random.Generator]) -> Iterator[int]:
        for turn in turns_of(view, rngs):
            yield self._ask(turn) if turn else 0

    # For the scorer. It hangs on `act`, so that a subclass or a wrapper with its own has none.
    vars(act)["move_by_move"] = _move_by_move

    def _ask(self, turn: Turn) -> int:
        answer = self.choose(turn)
        try:
            return (answer if isinstance(answer, Move) else Move(answer)).id
        except ValueError:
            raise ValueError(f"choose() returned {answer!r}, which is not a move") from None


def _suit(letter: str) -> str:
    return SUIT_NAMES[SUIT_LETTERS.index(letter)]


def _moves(bits: int) -> list[Move]:
    moves: list[Move] = []
    for part in PARTS:
        moves += _few_moves(bits & part)
    return moves


@cache
def _few_moves(bits: int) -> tuple[Move, ...]:
    return tuple(MOVES[action] for action in members(bits))


def turns_of(view: View, rngs: Iterable[np.random.Generator]) -> Iterator[Turn | None]:
    """Each game of a view as a `Turn`, or None if there is no move to make."""
    for row, log, rng in zip(rows_of(view).tolist(), log_of(view), rngs, strict=False):
        made = log[: row[at.MOVES]]
        past = action_of(made).tolist(), seat_of(made).tolist()
        yield _turn(row, *past, rng) if row[at.LEGAL] else None


def _turn(row: Row, actions: list[int], seats: list[int], rng: np.random.Generator) -> Turn:
    seat = row[at.TURN]
    players = row[at.NUM_PLAYERS]
    waiting = members(row[at.WAITING] & ~(1 << seat))
    return Turn(
        seat=seat,
        round=round_number(row, 0),
        hand=_moves(row[at.HAND + seat]),
        legal=_moves(row[at.LEGAL]),
        trump=None if row[at.TRUMP] == NO_SUIT else SUIT_LETTERS[row[at.TRUMP]],
        trick=[MOVES[card] for card in trick_on_table(row).values() if card != KNOCK],
        winners=_moves(row[at.LEGAL] & row[at.BEATERS]),
        waiting=sorted(waiting, key=lambda other: (other - row[at.LEADER]) % players),
        winning=None if row[at.WINNING] == NOBODY else row[at.WINNING],
        alive=list(members(row[at.ALIVE])),
        tricks=[byte_of(row[at.TRICKS], other) for other in range(players)],
        played=[_moves(row[at.PLAYED + other]) for other in range(players)],
        voids=[[*SUITS_IN[row[at.VOIDS] >> SUITS * other & 15]] for other in range(players)],
        unseen=_moves(unseen_cards(row, 0)),
        rng=rng,
        history=[MOVES[action] for action in actions],
        history_seats=seats,
        dogs=list(members(row[at.DOGS])),
    )
