"""A position as one player would jot it down, read into a `View`.

    players: 3
    trumps: hearts
    hand: QS 10h 4♦
    played: AC 7C 2H
            KD 9D

It is the writer's turn, so the order of the cards settles who sits where and who took each trick.
Seats are counted from the round's first leader, who is 0.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from ..core import (
    CALL,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    NOBODY,
    RANKS,
    SUITS,
    RoundSetting,
    entry,
    has,
    move,
    offer_turn,
    set_up_round,
    suit_cards,
)
from ..core import layout as at
from ..game.notation import NAMES, SUIT_NAMES, members, parse_card, parse_suit, words_of
from ..game.position import check_in_deck
from ..game.rules import FIELDS, HOUSE_RULES, Rules, blank_row
from ..game.single import Row, as_arrays
from ..game.view import View, view_of
from ..util.checks import known_names, one_of, show, whole_number
from ..util.files import StrPath, blamed_on, check_format, read_text

MAX_FILE_BYTES = 2**16
SEAT = "0 for the first leader, 1 for the player on its left, and so on"

RULE_KEYS = {name.replace("_", " "): name for name in HOUSE_RULES}
ROUND_KEYS = "players", "hand", "trumps", "turned up", "caller", "played", "trick", "dogs"
KEYS = (*ROUND_KEYS, *RULE_KEYS, "format")
SYNONYMS = {
    "trump": "trumps",
    "num players": "players",
    "plays": "played",
    "cards played": "played",
    "table": "trick",
    "my hand": "hand",
}
YES = "yes", "true", "on"
NO = "no", "false", "off"
QUOTES = "['\"\u2018\u2019\u201c\u201d]"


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
    hand, played, turned_up = _cards(notes)
    rules, dogs, life_left = _table(notes, len(hand), len(played))
    trump = _trump(notes, turned_up)
    caller = _caller(notes, rules, dogs, bool(turned_up))
    if trump == NO_SUIT and played:
        raise ValueError("give 'trumps: ...'; leave it out only when you are to name them")
    if trump == NO_SUIT and caller == NOBODY:
        raise ValueError(f"give 'trumps: ...', or if you are to name them, 'caller: ...': {SEAT}")

    size = rules.hand_size
    if not turned_up:  # a later round of an ordinary game, which is what agents are made for
        usual = replace(rules, hand_size=Rules.hand_size).hand_size
        rules = replace(rules, hand_size=max(size, usual))
    check_in_deck(sum(1 << card for card in hand + played + turned_up if card != KNOCK), rules)
    row = blank_row(rules)
    everyone = (1 << rules.num_players) - 1
    setting = RoundSetting(size, everyone, caller, 0, dogs, int(life_left))
    shown = sum(1 << card for card in turned_up)
    set_up_round(row, 0, setting, shown, trump if caller == NOBODY else NO_SUIT)
    log = []
    if caller != NOBODY and trump != NO_SUIT:  # as a move, so that an adviser can infer from it
        log.append(entry(caller, CALL + trump))
        move(row, 0, CALL + trump)
    for number, action in enumerate(played, 1):
        log.append(entry(row[at.TURN], action))
        with blamed_on(f"played, move {number}"):
            _replay(row, action)
    _take_up(row, sum(1 << card for card in hand))
    return view_of(*as_arrays(rules, row, log), rules)


def _parse(text: str) -> dict[str, str]:
    """Lines of "key: value" or "key = value". A line without a key carries on the one above."""
    notes: dict[str, str] = {}
    key = None
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"[][{}|]|(#|^---|^```).*", " ", re.sub(QUOTES, "", line))
        for item in re.split(r"[,;](?=[a-zA-Z\s_-]+[:=])", line):
            value = item.strip().strip(",;")
            with blamed_on(f"line {number}"):
                if match := re.fullmatch(r"([^:=]+)[:=](.*)", value):
                    key = " ".join(re.sub("[_-]", " ", match[1]).lower().split())
                    key = SYNONYMS.get(key, key)
                    value = match[2].strip()
                    known_names("key", [key], KEYS)
                    if key in notes and key not in ("played", "trick"):
                        raise ValueError(f"'{key}' is given twice")
                elif value and key not in ("hand", "played", "trick"):
                    raise ValueError(f"expected 'key: value', as in 'hand: QS', not {show(value)}")
            if key:
                notes[key] = f"{notes.get(key, '')} {value}".strip()
    return notes


def _cards(notes: dict[str, str]) -> tuple[list[int], list[int], list[int]]:
    """The hand, the moves made, and the turned-up card if there is one."""

    def read(key: str) -> list[int]:
        words = words_of(notes.get(key, ""))
        may_knock = key in ("played", "trick")
        with blamed_on(key):
            return [KNOCK if may_knock and w.lower() == "knock" else parse_card(w) for w in words]

    hand = read("hand")
    played = read("played") + read("trick")
    turned_up = read("turned up")
    if len(turned_up) > 1:
        raise ValueError("only one card is turned up")
    for card, copies in Counter(hand + played + turned_up).items():
        if copies > 1 and card != KNOCK:
            raise ValueError(f"{NAMES[card]} is repeated; the hand is just what you hold now")
    return hand, played, turned_up


def _table(notes: dict[str, str], held: int, moves: int) -> tuple[Rules, int, bool]:
    """Rules that start with this round, the dogs, and whether the dog's life is left."""
    players = _number("players", notes["players"], 2, MAX_SEATS)
    seats = {_number("dogs", seat, 0, players - 1) for seat in words_of(notes.get("dogs", ""))}
    if seats and ("hand size" not in notes or players - len(seats) < 2):
        raise ValueError("with dogs, give 'hand size: ...', and two or more who are not dogs")
    given = {name: _rule(key, notes[key]) for key, name in RULE_KEYS.items() if key in notes}
    given.setdefault("hand_size", held + moves // players)
    rules = Rules(players, **given)
    dogs = sum(1 << seat for seat in seats)
    if dogs:
        return replace(rules, dogs_life=True), dogs, False
    return rules, dogs, rules.dogs_life


def _caller(notes: dict[str, str], rules: Rules, dogs: int, first_round: bool) -> int:
    """NOBODY if trumps were turned up, or if the notes leave it open."""
    if not notes.get("caller"):
        leader_called = rules.lead == "caller" and not first_round and not has(dogs, 0)
        return 0 if leader_called else NOBODY
    if not notes["caller"].isdecimal():
        raise ValueError(f"the caller must be a seat, not {show(notes['caller'])}: {SEAT}")
    caller = _number("caller", notes["caller"], 0, rules.num_players - 1)
    if first_round:
        raise ValueError("a card is turned up, so there is no caller")
    if has(dogs, caller):
        raise ValueError("a dog cannot be the caller")
    if rules.lead == "caller" and caller != 0:
        raise ValueError("the caller leads, and so is seat 0, unless you add 'lead: dealer_left'")
    return caller


def _rule(key: str, text: str) -> Any:
    if isinstance(FIELDS[RULE_KEYS[key]].default, bool):
        return one_of(key, text.lower(), YES + NO) in YES
    return int(text) if text.isdecimal() else text.lower()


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
