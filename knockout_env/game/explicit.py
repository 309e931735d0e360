"""A game with explicit chance: it has no seed, and is told each dealer, cut and card.

Its *script* is the first dealer and then, for each round: who calls, unless it is round 1; each
seat's cards in turn; the turned-up card, in round 1; and the moves.
"""

from array import array
from enum import Enum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core import (
    CALL,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    NOBODY,
    SUITS,
    WIN,
    action_of,
    byte_of,
    cards_held,
    count,
    deck_cards,
    end_round,
    entry,
    give_call,
    lowest,
    move,
    open_round,
    possible_callers,
    prepare_game,
    round_number,
    seat_of,
    set_up_round,
    setting_of,
    worth,
)
from ..core import layout as at
from ..encodings.flat import FEATURES, encode_one
from .hidden import Sampler, redealt
from .notation import NAMES, members, names
from .rules import Rules, blank_row
from .single import Row
from .view import View, log_of, rows_of


class Due(Enum):
    DEALER = "dealer"
    CALLER = "caller"
    CARD = "deal"
    TURN_UP = "turn up"
    MOVE = "move"
    NOTHING = "over"


class ExplicitGame:
    """`play` takes whatever is `due`, from among the `options`. Chance picks among them evenly."""

    def __init__(self, rules: Rules) -> None:
        self.due = Due.DEALER
        self.log = array("h")
        self._row = array("q", blank_row(rules))
        prepare_game(self._row, 0, 0)
        self._row[at.OPENER] = 0  # until there is a dealer
        self._clear_table()

    def __deepcopy__(self, memo: object) -> Self:
        twin = object.__new__(type(self))
        twin.due = self.due
        twin.log = self.log[:]
        twin._row = self._row[:]
        twin._to_deal = self._to_deal[:]
        return twin

    def __reduce__(self) -> tuple[object, ...]:
        """OpenSpiel pickles a state's attributes beside its history, which says it all."""
        return type(None), ()

    def __str__(self) -> str:
        return "\n".join([self._past(), self._table(), *map(self._hand, self._seats)])

    @property
    def turn(self) -> int:
        return self._row[at.TURN]

    @property
    def first_turned_up(self) -> list[int]:
        """Round 1's card, once there is one."""
        return list(members(self._row[at.FIRST_TURNED_UP]))

    def options(self) -> list[int]:
        return list(members(self._options()))

    def play(self, choice: int) -> None:
        row = self._row
        if choice < 0 or not self._options() >> choice & 1:
            raise ValueError(f"{choice} cannot come next; choose from {self.options()}")
        if self.due is Due.MOVE:
            self.log.append(entry(row[at.TURN], choice))
            move(row, 0, choice)
            if row[at.TRICKS_LEFT] == 0:
                self.due = Due.CALLER if end_round(row, 0) else Due.NOTHING
        elif self.due is Due.CARD:
            row[at.HAND + self._to_deal.pop()] |= 1 << choice
            self._deal_on()
        elif self.due is Due.TURN_UP:
            open_round(row, 0, choice)
            self.due = Due.MOVE
        elif self.due is Due.DEALER:
            row[at.OPENER] = (choice + 1) % len(self._seats)
            self._clear_table()
            self._deal_on()
        else:
            give_call(row, 0, choice)
            self._clear_table()
            self._deal_on()

    def returns(self) -> list[float]:
        """By seat: nothing until the game is over, and then the "win" reward."""
        players = len(self._seats)
        if self.due is not Due.NOTHING:
            return [0.0] * players
        won = worth(WIN, players, 1, 1)
        lost = worth(WIN, players, 2, 2)
        return [won if seat == self.turn else lost for seat in self._seats]

    def observe(self, seat: int) -> NDArray[np.int8]:
        seen, raw = np.empty((2, FEATURES), np.int8)
        encode_one(self._row, 0, seat, seen, raw)
        return np.asarray(seen)

    def seen_by(self, seat: int) -> str:
        """What the seat knows of this round, less the order of play."""
        return f"{self._hand(seat)}\n{self._table()}"

    def known_to(self, seat: int) -> str:
        """All that the seat has ever known. Its earlier hands are among the moves."""
        return f"{self._hand(seat)}\n{self._past()}"

    def script_for(self, seat: int, sampler: Sampler) -> list[int]:
        """A script, at least as long as this game's, which looks the same to the seat."""
        held = [count(self._row[at.HAND + other]) for other in self._seats]
        return _script(self._row, list(self.log), redealt(self._row, seat, held, sampler))

    @property
    def _seats(self) -> range:
        return range(self._row[at.NUM_PLAYERS])

    def _options(self) -> int:
        row = self._row
        if self.due in (Due.MOVE, Due.NOTHING):
            return row[at.LEGAL]
        if self.due in (Due.CARD, Due.TURN_UP):
            return int(deck_cards(row[at.RANKS_KEPT]) ^ sum(row[at.HAND : at.HAND + MAX_SEATS]))
        return row[at.ALIVE] if self.due is Due.DEALER else int(possible_callers(row, 0))

    def _clear_table(self) -> None:
        set_up_round(self._row, 0, setting_of(self._row, 0), 0, NO_SUIT)
        places = (seat for seat in self._seats[::-1] for _ in range(cards_held(self._row, 0, seat)))
        self._to_deal = array("b", places)  # who gets each card, from the last to the next

    def _deal_on(self) -> None:
        dealt = Due.TURN_UP if self._row[at.CALLER] == NOBODY else Due.MOVE
        self.due = Due.CARD if self._to_deal else dealt

    def _hand(self, seat: int) -> str:
        return " ".join([f"player_{seat} holds", *names(self._row[at.HAND + seat])])

    def _round(self) -> str:
        row = self._row
        caller = "" if row[at.CALLER] == NOBODY else f", caller {row[at.CALLER]}"
        opener = "" if self.due is Due.DEALER else f", opener {row[at.OPENER]}"
        return f"round {round_number(row, 0)}{caller}{opener}"

    def _past(self) -> str:
        moves = (f"{seat_of(made)}:{NAMES[action_of(made)]}" for made in self.log)
        turned_up = " ".join(["turned up", *names(self._row[at.FIRST_TURNED_UP])])
        return "\n".join([self._round(), turned_up, " ".join(["moves", *moves])])

    def _table(self) -> str:
        row = self._row
        seats = self._seats
        facts = {
            "turned up": names(row[at.TURNED_UP]),
            "trumps": [] if row[at.TRUMP] == NO_SUIT else [NAMES[CALL + row[at.TRUMP]]],
            "played": [f"{s}:{card}" for s in seats for card in names(row[at.PLAYED + s])],
            "voids": [
                f"{s}:{suit}"
                for s in seats
                for suit in names((row[at.VOIDS] >> SUITS * s & 15) << CALL)
            ],
            "tricks": [byte_of(row[at.TRICKS], seat) for seat in seats],
            "in": members(row[at.ALIVE]),
            "dogs": members(row[at.DOGS]),
            "life left": [row[at.LIFE_LEFT]],
            "leader": [row[at.LEADER]],
            "waiting": members(row[at.WAITING]),
            "table": names(row[at.TRICK]),
        }
        lines = (" ".join([name, *map(str, items)]) for name, items in facts.items())
        return "\n".join([self._round(), *lines])


def script_behind(view: View, index: int, sampler: Sampler) -> list[int]:
    """A script that leads to one game of a view. The hidden cards are drawn from those that fit."""
    row = rows_of(view)[index].tolist()
    log = log_of(view)[index, : row[at.MOVES]].tolist()
    calls = sum(CALL <= action_of(made) < KNOCK for made in log) + (row[at.TRUMP] == NO_SUIT)
    if not row[at.FIRST_TURNED_UP] or calls != round_number(row, 0) - 1:
        raise ValueError("OpenSpiel needs the game from its first deal, not from a later position")
    held = [cards_held(row, 0, seat) for seat in range(view.rules.num_players)]
    return _script(row, log, redealt(row, row[at.TURN], held, sampler))


def _script(row: Row, log: list[int], hands: list[int]) -> list[int]:
    """Earlier hands were all played, so the log and the present hands tell the whole game."""
    rounds: list[list[int]] = [[]]
    for made in log:
        if CALL <= action_of(made) < KNOCK:
            rounds.append([])
        rounds[-1].append(made)
    rounds += [[]] * (round_number(row, 0) - len(rounds))

    script = [((seat_of(log[0]) if log else row[at.OPENER]) - 1) % len(hands)]
    for number, moves in enumerate(rounds, 1):
        dealt = hands.copy() if number == len(rounds) else [0] * len(hands)
        for made in moves:
            if action_of(made) < CALL:
                dealt[seat_of(made)] |= 1 << action_of(made)
        if number > 1:
            script.append(seat_of(moves[0]) if moves else row[at.CALLER])
        script += [card for hand in dealt for card in members(hand)]
        if number == 1:
            script.append(lowest(row[at.FIRST_TURNED_UP]))
        script += map(action_of, moves)
    return script
