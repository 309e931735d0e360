"""The table size and the house rules, which are declared here alone.

The command's flags, the training settings, OpenSpiel's parameters and the keys of a typed position
all come from the fields of `Rules`. Each field has the column "rules.<name>" in `core/layout.py`.
"""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypedDict

import numpy as np

from ..core import KNOCK, MAX_SEATS, RANKS, SUITS, Log, Rows, longest_game
from ..core import layout as at
from ..util.checks import is_list, known_names, one_of, show, whole_number
from ..util.pickling import stored
from .notation import RANK_LETTERS


class Default(int):
    """A number that the caller did not give, and which yields to those that it did."""


def _rule(default: object, help: str, *choices: str) -> Any:
    options = (False, True) if isinstance(default, bool) else choices
    return field(default=default, metadata={"help": help, "choices": options})


@stored()
@dataclass(frozen=True)
class Rules:
    """What is being played. Every constructor takes it as `rules`, or its fields as keywords."""

    num_players: int = _rule(Default(4), "The table size, from 2 to 7.")
    hand_size: int = _rule(Default(7), "Cards each in round 1: 7, or all that a short deck covers.")
    lead: str = _rule(
        "caller",
        "Who leads later rounds: caller (default) or dealer_left.",
        "caller",
        "dealer_left",
    )
    dogs_life: bool = _rule(False, "The first to fail stay in, with one card.")
    ranks: int = _rule(RANKS, "A short deck: the top so many ranks of each suit.")

    def __post_init__(self) -> None:
        players = whole_number("num_players", self.num_players, 2, MAX_SEATS)
        ranks = whole_number("ranks", self.ranks, 2, RANKS)
        largest = largest_hand(players, ranks)
        size = self.hand_size
        try:
            size = min(size, largest) if isinstance(size, Default) else size
            size = whole_number("hand_size", size, 1, largest)
        except ValueError as error:
            raise ValueError(
                f"{error}: with {players} players and {SUITS * ranks} cards the largest is "
                f"{largest}, as a hand has at most {RANKS} cards and one must be left to turn up"
            ) from None
        # NumPy's values would get into the state and the records.
        vars(self).update(num_players=players, hand_size=size, ranks=ranks)
        for rule in fields(self):
            if choices := rule.metadata["choices"]:
                vars(self)[rule.name] = one_of(rule.name, getattr(self, rule.name), choices)

    @property
    def num_actions(self) -> int:
        return KNOCK + 1 if self.dogs_life else KNOCK

    def describe(self) -> str:
        """The game in plain sentences, for a prompt."""
        ranks = " ".join(RANK_LETTERS[::-1][: self.ranks])
        cards = "1 card" if self.hand_size == 1 else f"{self.hand_size} cards"
        if "T" in ranks:
            ranks += ", where T is the ten"
        sentences = [
            f"The game is Knock-Out Whist, for {self.num_players} players. They sit clockwise in "
            f"seats 0 to {self.num_players - 1}, and the last one left in wins.",
            f"The deck has {SUITS * self.ranks} cards. The suits are clubs (C), diamonds (D), "
            f"hearts (H) and spades (S), and the ranks from high to low are {ranks}. "
            "A card is written as its rank and its suit, so AS is the ace of spades.",
            f"In round 1 each player is dealt {cards}. One more is turned up "
            "and stays out of play, and its suit is trumps. The player on the dealer's left leads.",
            "In a trick each player in turn plays one card, and must follow the suit led if they "
            "can. Otherwise they may play any card. The highest trump takes the trick, or else the "
            "highest card of the suit led, and its taker leads the next.",
            "A player who has no trick at the end of a round is knocked out, so one who takes "
            "every trick wins the game.",
            "For each later round the whole deck is shuffled, and those still in get one card "
            "fewer. Whoever took most tricks is the caller, with a random cut to settle a tie. The "
            "caller looks at the new hand and names any suit as trumps.",
            "The caller also leads the first trick."
            if self.lead == "caller"
            else "The deal passes to the next player still in, and the player on the new dealer's "
            "left leads the first trick.",
        ]
        if self.dogs_life:
            sentences.append(
                "There is one dog's life: unless somebody has won, the first players of the game "
                "to take no trick stay in as dogs. A dog is dealt one card. In each trick it plays "
                "the card or knocks, which keeps the card even if it could follow suit, but it "
                "must play in the last trick. A dog that knocks on lead passes the lead to its "
                "left, as does one that takes a trick. A dog that takes a trick gets a full hand "
                "in the next round, and one that does not is out."
            )
        described = ("hand_size", "ranks", "lead", "dogs_life")
        others = (name for name in brief(self) if name not in ("num_players", *described))
        return "\n".join([*sentences, *(FIELDS[name].metadata["help"] for name in others)])


class HouseRules(TypedDict, total=False):
    """The keywords that set the rules, beside `num_players`: fields of `Rules`, or a whole one."""

    hand_size: int
    lead: str
    dogs_life: bool
    ranks: int
    rules: Rules | None


FIELDS: dict[str, Field[Any]] = {rule.name: rule for rule in fields(Rules)}
HOUSE_RULES = tuple(FIELDS)[1:]


def largest_hand(players: int, ranks: int) -> int:
    return min(RANKS, (SUITS * ranks - 1) // players)


def rules_from(keywords: Mapping[str, Any]) -> Rules:
    """From the fields of `Rules`, or from `rules` itself, with which any others must agree."""
    known_names("option", keywords, (*FIELDS, "rules"))
    given = dict(keywords)
    if (rules := given.pop("rules", None)) is None:
        return Rules(**given)
    if not isinstance(rules, Rules):
        raise ValueError(f"rules must be a Rules, such as Rules(2, ranks=4), not {show(rules)}")
    for name, value in given.items():
        if not isinstance(value, Default) and not np.array_equal(value, getattr(rules, name)):
            raise ValueError(f"{name}={show(value)} disagrees with rules={rules}; give only one")
    return rules


def checked_team(team: object, rules: Rules, learning: bool = True) -> list[int]:
    """Places in a line-up. A learner is in its team, and a team that is only scored has a rival."""
    last = rules.num_players - 1
    most = last + 1 if learning else last
    places = [whole_number("a place in team", p, 0, last) for p in team] if is_list(team) else []
    if not 0 < len(set(places)) == len(places) <= most:
        raise ValueError(
            f"team must list 1 to {most} different places in the line-up, as in [0, 1], "
            f"not {show(team)}"
        )
    if learning and 0 not in places:
        raise ValueError(f"team must have the learner's place, 0, which {places} lacks")
    return places


def brief(rules: Rules) -> dict[str, int | str]:
    """The table size, and the house rules that are not at their defaults."""
    changed = (name for name in HOUSE_RULES if getattr(rules, name) != getattr(Rules, name))
    return {name: getattr(rules, name) for name in ("num_players", *changed)}


_COLUMNS = [
    (name, at.COLUMNS.index(f"rules.{name}"), rule.metadata["choices"])
    for name, rule in FIELDS.items()
]


def blank_row(rules: Rules) -> list[int]:
    """A game that knows its rules and has not been dealt. A choice is kept as its index."""
    row = [0] * at.WIDTH
    for name, column, choices in _COLUMNS:
        value = getattr(rules, name)
        row[column] = choices.index(value) if choices else value
    return row


def blank_rows(rules: Rules, games: int) -> Rows:
    return np.tile(np.array(blank_row(rules), np.int64), (games, 1))


def blank_log(rules: Rules, games: int) -> Log:
    return np.zeros((games, longest_game(rules.num_players, rules.hand_size)), np.int16)
