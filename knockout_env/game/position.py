"""The start of a round, written out as cards. Each round of a record is such a position."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from ..core import (
    CALL,
    NO_SUIT,
    NOBODY,
    RANKS,
    RoundSetting,
    deck_cards,
    has,
    set_up_round,
    setting_of,
)
from ..core import layout as at
from ..util.checks import flag, is_dict, is_list, known_names, show, whole_number
from .notation import (
    NAMES,
    RANK_LETTERS,
    SUIT_LETTERS,
    cards_in,
    members,
    names,
    parse_card,
    parse_suit,
    split_cards,
)
from .past import origin_of
from .rules import Rules, blank_row
from .single import Game, Row

KEYS = ("hands", "trump", "leader", "caller", "turned_up", "dogs", "dogs_life_used")


class Position(TypedDict):
    hands: list[list[str]]
    turned_up: str | None
    caller: int | None
    trump: str | None
    leader: int
    dogs: NotRequired[list[int]]
    dogs_life_used: NotRequired[bool]


def position_in(options: object) -> object:
    """The position among `reset`'s options, or None. Checkers pass keys of their own there."""
    if options is None:
        return None
    if not is_dict(options):
        raise ValueError(f"options must be a dict, as in {{'position': ...}}, not {show(options)}")
    for key in options:
        if key in KEYS or (key != "position" and str(key).lower().startswith("pos")):
            raise ValueError(f"unknown option {key!r}; write options={{'position': {{...}}}}")
    return options.get("position")


def game_at(position: object, rules: Rules, seed: int, compiled: bool = False) -> Game:
    """A game that starts from a position which the rules allow, or with None from the deal."""
    if position is None:
        return Game.dealt(rules, seed, compiled=compiled)
    if not is_dict(position) or "hands" not in position:
        raise ValueError(f"a position is a dict with 'hands', not {show(position)}")
    known_names("position key", position, KEYS)
    row, call = start_at(position, rules, seed)
    if not (row[at.TURNED_UP] and _has_usual_start(row)):
        row[at.ORIGIN] = origin_of(setting_of(row, 0), call - CALL if call else row[at.TRUMP])
    game = Game(rules, row, compiled)
    if call is not None:
        game.play(call)
        game.log.clear()
    return game


def _has_usual_start(row: Row) -> bool:
    everyone = (1 << row[at.NUM_PLAYERS]) - 1
    return row[at.ALIVE] ^ row[at.DOGS] == everyone and row[at.LIFE_LEFT] == row[at.DOGS_LIFE]


def start_at(position: Mapping[str, object], rules: Rules, seed: int) -> tuple[Row, int | None]:
    """The round as it was dealt, and the caller's action if trumps have been named since."""
    row = blank_row(rules)
    hands = _hands(position.get("hands"), rules)
    alive = sum(1 << seat for seat, hand in enumerate(hands) if hand)
    dogs = _dogs(position.get("dogs"), hands, rules)
    size = _hand_size(hands, alive & ~dogs, rules)

    def seat_in(key: str, default: int) -> int:
        if position.get(key) is None:
            return default
        seat = whole_number(key, position[key], 0, rules.num_players - 1)
        if not has(alive, seat):
            raise ValueError(f"the {key}, player_{seat}, has no cards")
        return seat

    turned_up, trump = _trump(position, hands, first_round=size == rules.hand_size)
    leader = seat_in("leader", seat_in("caller", next(members(alive))))
    caller = seat_in("caller", leader if trump == NO_SUIT else NOBODY)
    if has(dogs, caller):
        raise ValueError(f"the caller, player_{caller}, cannot be a dog")
    if rules.lead == "caller" and caller not in (leader, NOBODY):
        raise ValueError(f"the caller leads, so the leader must be {caller}, not {leader}")
    life_used = flag("dogs_life_used", position.get("dogs_life_used", False))
    everyone_has_a_hand = alive & ~dogs == (1 << rules.num_players) - 1
    life_left = int(rules.dogs_life and everyone_has_a_hand and not life_used)

    check_in_deck(sum(hands) | turned_up, rules)
    row[at.HAND : at.HAND + len(hands)] = hands
    row[at.SEED] = seed
    setting = RoundSetting(size, alive, caller, leader, dogs, life_left)
    set_up_round(row, 0, setting, turned_up, trump if caller == NOBODY else NO_SUIT)
    return row, CALL + trump if caller != NOBODY and trump != NO_SUIT else None


def check_in_deck(cards: int, rules: Rules) -> None:
    for card in members(cards & ~deck_cards(rules.ranks)):
        least = RANK_LETTERS[-rules.ranks]
        raise ValueError(
            f"{NAMES[card]} is not in the deck: with ranks={rules.ranks} it has {least} to A"
        )


def position_of(row: Row) -> Position:
    """A state at the start of its round, as a position."""
    position: Position = {
        "hands": [names(row[at.HAND + seat]) for seat in range(row[at.NUM_PLAYERS])],
        "turned_up": names(row[at.TURNED_UP])[0] if row[at.TURNED_UP] else None,
        "caller": None if row[at.CALLER] == NOBODY else row[at.CALLER],
        "trump": None if row[at.TRUMP] == NO_SUIT else SUIT_LETTERS[row[at.TRUMP]],
        "leader": row[at.OPENER],
    }
    if row[at.DOGS_LIFE]:
        position |= {"dogs": list(members(row[at.DOGS])), "dogs_life_used": not row[at.LIFE_LEFT]}
    return position


def _hands(given: object, rules: Rules) -> list[int]:
    if not is_list(given) or len(given) != rules.num_players:
        raise ValueError(
            f"hands must be a list of {rules.num_players} hands, one for each player "
            f"([] for one who is out), not {show(given)}"
        )
    hands = [0] * len(given)
    seen = 0
    for seat, cards in enumerate(given):
        for card in cards_in(split_cards(cards)):
            if seen & (bit := 1 << card):
                raise ValueError(f"{NAMES[card]} is repeated: each card can be dealt only once")
            hands[seat] |= bit
            seen |= bit
    return hands


def _dogs(given: object, hands: list[int], rules: Rules) -> int:
    if not is_list(given := [] if given is None else given):
        raise ValueError(f"dogs must be a list of seats, not {show(given)}")
    if len(given) and not rules.dogs_life:
        raise ValueError("there are dogs only with dogs_life=True")
    dogs = {whole_number("a dog's seat", seat, 0, len(hands) - 1) for seat in given}
    for seat in dogs:
        if hands[seat].bit_count() != 1:
            raise ValueError(f"player_{seat} is a dog, and so must hold exactly one card")
    return sum(1 << seat for seat in dogs)


def _hand_size(hands: list[int], full_hands: int, rules: Rules) -> int:
    sizes = [hands[seat].bit_count() for seat in members(full_hands)]
    if len(sizes) < 2:
        raise ValueError("at least two players must hold a full hand")
    if len(set(sizes)) > 1:
        raise ValueError(f"the hands are uneven: they hold {sizes} cards, and must be equal")
    if sizes[0] > rules.hand_size:
        raise ValueError(f"the hands hold {sizes[0]} cards, but hand_size is {rules.hand_size}")
    return sizes[0]


def _trump(position: Mapping[str, object], hands: list[int], first_round: bool) -> tuple[int, int]:
    """The turned-up card as a set, and trumps."""
    trump = NO_SUIT if position.get("trump") is None else parse_suit(position["trump"])
    if position.get("turned_up") is None:
        return 0, trump
    card = parse_card(position["turned_up"])
    if has(sum(hands), card):
        raise ValueError(f"{NAMES[card]} is repeated: it is both turned up and in a hand")
    if not first_round or position.get("caller") is not None:
        raise ValueError("a card is turned up only in round 1, which has full hands and no caller")
    if trump not in (NO_SUIT, card // RANKS):
        raise ValueError(f"{NAMES[card]} is turned up, so trumps cannot be {SUIT_LETTERS[trump]}")
    return 1 << card, card // RANKS
