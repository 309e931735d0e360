"""Cards and moves as text."""

import unicodedata
from collections.abc import Iterator
from typing import Self

from ..core import CALL, DECK, KNOCK, RANKS
from ..util.checks import is_list, show, whole_number

RANK_LETTERS = "23456789TJQKA"
SUIT_LETTERS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")

NAMES = (*(rank + suit for suit in SUIT_LETTERS for rank in RANK_LETTERS), *SUIT_LETTERS, "knock")

_SPELLINGS = {name.upper(): action for action, name in enumerate(NAMES)}
_SPELLINGS |= {name[::-1]: card for card, name in enumerate(NAMES[:DECK])}  # as in bridge: "SQ"
for _suit, _name in enumerate(SUIT_NAMES):
    _SPELLINGS[_name.upper()] = _SPELLINGS[_name[:-1].upper()] = CALL + _suit
_CARDS = {name: card for card, name in enumerate(NAMES[:DECK])}
# Emoji keyboards follow a suit with a variation selector.
_PLAIN = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUIT_LETTERS * 2, "\ufe0e\ufe0f\u200b,.")


class Move(str):
    """A card ("QS"), a trump call ("S") or a dog's "knock", from its action id or its text.

    It is a string, so it prints well and equals its text. Moves sort by rank, and then by suit.
    """

    id: int
    rank: int  # 0 (two) to 12 (ace), and -1 for a call or a knock
    suit: str  # "C", "D", "H" or "S", and "" for a knock

    def __new__(cls, move: int | str) -> Self:
        action = parse_move(move) if isinstance(move, str) else whole_number("move", move, 0, KNOCK)
        self = super().__new__(cls, NAMES[action])
        self.id = action
        self.rank = action % RANKS if action < CALL else -1
        self.suit = NAMES[action][-1] if action < KNOCK else ""
        return self

    def __repr__(self) -> str:
        return str(self)

    def __lt__(self, other: str) -> bool:
        return _order(self) < _order(Move(other))

    def __gt__(self, other: str) -> bool:
        return _order(self) > _order(Move(other))

    def __le__(self, other: str) -> bool:
        return not self > other

    def __ge__(self, other: str) -> bool:
        return not self < other


def _order(move: Move) -> tuple[int, int]:
    return move.rank, move.id


def _lookup(text: object) -> int:
    return _SPELLINGS.get(_plain(text), -1) if isinstance(text, str) else -1


def _plain(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    return "".join(plain.split()).upper().replace("10", "T")


def look_alike(text: object) -> str:
    """A remark on a letter of another alphabet, which can look just like one of ours."""
    for letter in text if isinstance(text, str) else "":
        if letter.isalpha() and not _plain(letter).isascii():
            return f" ({letter} is the {unicodedata.name(letter, 'wrong letter').lower()})"
    return ""


def _refusal(text: object, kind: str, advice: str) -> ValueError:
    return ValueError(f"{show(text)} is not a {kind}{look_alike(text)}: write {advice}")


def parse_move(text: object) -> int:
    if (action := _lookup(text)) < 0:
        raise _refusal(text, "move", "a card (QS, 10h), a suit or 'knock'")
    return action


def parse_card(text: object) -> int:
    if not 0 <= (card := _lookup(text)) < DECK:
        raise _refusal(text, "card", "a rank (2-10, J, Q, K, A) and a suit (C, D, H, S)")
    return card


def parse_suit(text: object) -> int:
    if not CALL <= (action := _lookup(text)) < KNOCK:
        raise _refusal(text, "suit", "C, D, H or S")
    return action - CALL


def split_cards(cards: object) -> list[object]:
    """The items of a list, or the cards of a text."""
    if isinstance(cards, str):
        return [*words_of(cards)]
    if not is_list(cards):
        raise ValueError(f"expected a list of cards such as ['QS', 'TH'], not {show(cards)}")
    return list(cards)


def actions_in(items: list[object]) -> list[int]:
    """Each item's action, or -1 if it is not a move."""
    return [
        _SPELLINGS[item] if type(item) is str and item in _SPELLINGS else _lookup(item)
        for item in items
    ]


def cards_in(items: list[object]) -> list[int]:
    return [
        _CARDS[item] if type(item) is str and item in _CARDS else parse_card(item) for item in items
    ]


def words_of(text: str) -> list[str]:
    """The words of "QS, 10h ♦4". A rank and a suit that stand apart, "Q ♠" or "♠ Q", are one."""
    words = [""]
    ranks = set(RANK_LETTERS)
    suits = set(SUIT_LETTERS)
    given = text.replace(",", " ").replace(";", " ").split()
    first, second = (suits, ranks) if given and _plain(given[0]) in suits else (ranks, suits)
    for word in given:
        if _plain(word) in second and _plain(words[-1]) in first:
            words[-1] += word
        else:
            words.append(word)
    return words[1:]


def members(bits: int) -> Iterator[int]:
    """The cards, actions or seats in a set, lowest first."""
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def names(bits: int) -> list[str]:
    return [NAMES[action] for action in members(bits)]


def pretty(action: int) -> str:
    """A move for people to read: "10♥", "spades" or "knock"."""
    if action < CALL:
        return RANK_LETTERS[action % RANKS].replace("T", "10") + SUIT_SYMBOLS[action // RANKS]
    return SUIT_NAMES[action - CALL] if action < KNOCK else "knock"
