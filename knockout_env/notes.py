"""A position as one player would jot it down, read into a `View`.

    players: 3
    trumps: hearts
    hand: QS 10h 4♦
    played: AC 7C 2H
            KD 9D

It is the writer's turn, so the order of the cards settles who sits where and who took each trick.
"""

import re

import numpy as np

from .cards import NAMES, SUIT_NAMES, members, parse_card, parse_move, parse_suit, split_cards
from .checks import known_names, show, whole_number
from .core import layout as at
from .core.rules import move, offer_turn, start_round
from .core.sets import CALL, KNOCK, NO_SUIT, NOBODY, RANKS, SUITS, has, suit_cards
from .files import StrPath, blamed_on, check_format, read_text
from .game import Row
from .rules import Rules, blank_row
from .view import View, view_of

MAX_FILE_BYTES = 2**16

KEYS = (
    "players",
    "hand",
    "trumps",
    "turned up",
    "played",
    "trick",
    "dogs life",
    "dogs",
    "hand size",
    "lead",
    "format",
)
SYNONYMS = {
    "trump": "trumps",
    "num players": "players",
    "plays": "played",
    "cards played": "played",
    "table": "trick",
    "my hand": "hand",
}
YES, NO = ("yes", "true", "on"), ("no", "false", "off")


def read_notes(path: StrPath) -> View:
    text = read_text(path, MAX_FILE_BYTES)
    with blamed_on(str(path)):
        return view_from_notes(text)


def view_from_notes(text: str) -> View:
    notes = _parse(text)
    check_format(notes.get("format", "knockout-position/1"), "position")
    for key in ("players", "hand"):
        if not notes.get(key):
            raise ValueError(f"the position needs a line '{key}: ...'")
    with blamed_on("hand"):
        hand = [parse_card(card) for card in split_cards(notes["hand"])]
    with blamed_on("played"):
        played = [
            parse_move(card)
            for card in split_cards(f"{notes.get('played', '')} {notes.get('trick', '')}")
        ]
    turned_up = [parse_card(notes["turned up"])] if notes.get("turned up") else []
    cards = [card for card in hand + played + turned_up if card != KNOCK]
    for card in cards:
        if card >= CALL:
            raise ValueError(f"played: {NAMES[card]} is a suit, not a card")
        if cards.count(card) > 1:
            raise ValueError(f"{NAMES[card]} is repeated; the hand is just what you hold now")

    players = _number("players", notes["players"], 2, 7)
    dogs = sum(
        {1 << _number("dogs", seat, 0, players - 1) for seat in split_cards(notes.get("dogs", ""))}
    )
    life = notes.get("dogs life", "no").lower()
    known_names("answer for dogs life", [life], YES + NO)
    if dogs and ("hand size" not in notes or players - dogs.bit_count() < 2):
        raise ValueError(
            "with dogs, give 'hand size: ...', and at least two players who are not dogs"
        )
    size = len(hand) + len(played) // players
    size = _number("hand size", notes["hand size"], 1, RANKS) if "hand size" in notes else size
    rules = Rules(players, size, notes.get("lead", "caller").lower(), bool(dogs) or life in YES)

    row, trump = blank_row(rules), _trump(notes, turned_up)
    if trump == NO_SUIT and (played or dogs & 1 or rules.lead != "caller"):
        raise ValueError("give 'trumps: ...'; leave it out only when you are to name them and lead")
    row[at.HAND_SIZE], row[at.ALIVE], row[at.DOGS] = size, (1 << players) - 1, dogs
    row[at.LIFE_LEFT] = int(life in YES and not dogs)
    row[at.CALLER] = NOBODY if turned_up or dogs & 1 or rules.lead != "caller" else 0
    row[at.TURNED_UP] = sum(1 << card for card in turned_up)
    start_round(row, 0, trump)
    for number, action in enumerate(played, 1):
        with blamed_on(f"played, move {number}"):
            _replay(row, action)
    _take_up(row, sum(1 << card for card in hand))
    return view_of(np.array([row]), rules)


def _parse(text: str) -> dict[str, str]:
    """Lines of "key: value" or "key = value". A line without a key carries on the one above."""
    notes: dict[str, str] = {}
    key = None
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"""["“”\[\]{}|]|#.*""", " ", re.sub("['\u2018\u2019]", "", line)).strip(
            " \t\u00a0,"
        )
        with blamed_on(f"line {number}"):
            if match := re.fullmatch(r"([^:=]+)[:=](.*)", line):
                key = " ".join(re.sub("[_-]", " ", match[1]).lower().split())
                key, line = SYNONYMS.get(key, key), match[2].strip()
                known_names("key", [key], KEYS)
                if key in notes and key not in ("played", "trick"):
                    raise ValueError(f"'{key}' is given twice")
            elif line and key not in ("hand", "played", "trick"):
                raise ValueError(f"expected 'key: value', as in 'hand: QS 10H', not {show(line)}")
        if key:
            notes[key] = f"{notes.get(key, '')} {line}".strip()
    return notes


def _number(name: str, text: str, low: int, high: int) -> int:
    return whole_number(name, int(text) if text.isdecimal() else text, low, high)


def _trump(notes: dict[str, str], turned_up: list[int]) -> int:
    suits = {card // RANKS for card in turned_up}
    if notes.get("trumps", "").lower() not in ("", "?", "none", "null"):
        suits.add(parse_suit(notes["trumps"]))
    if len(suits) > 1:
        raise ValueError(f"{NAMES[turned_up[0]]} is turned up, so its suit must be trumps")
    return suits.pop() if suits else NO_SUIT


def _shown_voids(row: Row) -> list[int]:
    return list(members(row[at.VOIDS] >> SUITS * row[at.TURN] & 15))


def _replay(row: Row, action: int) -> None:
    if action == KNOCK:
        if not has(row[at.LEGAL], KNOCK):
            raise ValueError("only a dog may knock, and not in the last trick")
    elif action // RANKS in _shown_voids(row):
        suit = SUIT_NAMES[action // RANKS]
        raise ValueError(f"{NAMES[action]} comes from a player who had failed to follow {suit}")
    else:
        row[at.HAND + row[at.TURN]] = 1 << action
    move(row, 0, action)
    if row[at.TRICKS_LEFT] == 0:
        raise ValueError("that ends the round, and leaves nothing to advise on")


def _take_up(row: Row, hand: int) -> None:
    """Give the hand to the seat whose turn it has come to be."""
    due = 1 if has(row[at.DOGS], row[at.TURN]) else row[at.TRICKS_LEFT]
    if hand.bit_count() != due:
        raise ValueError(f"the hand must hold {due} card(s) at this point, not {hand.bit_count()}")
    for suit in _shown_voids(row):
        if hand & suit_cards(suit):
            raise ValueError(
                f"you hold {SUIT_NAMES[suit]}, but by 'played' you failed to follow them"
            )
    row[at.HAND + row[at.TURN]] = hand
    if row[at.TRUMP] != NO_SUIT:
        offer_turn(row, 0)
