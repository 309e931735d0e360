"""A round as one seat has seen it, as a bag of tokens for each rival. `hand_reading` reads them."""

from itertools import accumulate

from ..core import (
    CALL,
    DECK,
    KNOCK,
    MAX_SEATS,
    NOBODY,
    RANKS,
    SUITS,
    Buffer,
    Cards,
    action_of,
    byte_of,
    cards_held,
    cards_not_shown,
    count,
    deck_cards,
    has,
    lowest,
    move,
    round_begins_at,
    scratch,
    seat_of,
    start_round,
    suit_of,
)
from ..core import layout as at
from .base import columns
from .features import Knowledge

PLAY = columns("lead follow_and_win follow_and_lose ruff discard")
STANDING = columns("needs_trick behind level ahead")
RECENT = 3  # the latest play, the one before it, and the rest
LONG_HAND = 7

# How many tokens there are of each kind. Suits go by their places, and not by their names.
_KINDS = {
    # For every rival.
    "hand_size": RANKS + 1,
    "ranks": RANKS + 1,
    "rivals": MAX_SEATS,
    "own_card": DECK,
    "gone_card": DECK,
    # For one rival.
    "held": 2 * (RANKS + 1),  # by whether it called
    "standing": 2 * len(STANDING),  # by whether it is a dog
    # For each of its plays.
    "play": 2 * len(PLAY) * DECK,  # by whether it was last to act
    "held_at_play": LONG_HAND * len(PLAY) * SUITS,
    "standing_at_play": len(STANDING) * len(PLAY) * SUITS,
    "recent_play": RECENT * 2 * DECK,  # by whether it was a lead
    "card_to_beat": 2 * DECK,  # by whether it was beaten
}
*_FIRSTS, VOCABULARY = accumulate(_KINDS.values(), initial=0)
FIRST = columns(" ".join(_KINDS))._make(_FIRSTS)
MOST_TOKENS = 7 * DECK
EVERYONE = NOBODY  # in place of a seat


def order_suits(known: Knowledge, i: int, log: Buffer, places: Buffer) -> None:
    """Trumps come first, then the suits as they were first played, and then the viewer's order."""
    keys = scratch()
    for suit in range(SUITS):
        keys[suit] = known.row[at.MOVES] + known.places[suit]
    for n in range(round_begins_at(known.row, 0, i, log), known.row[at.MOVES]):
        card = action_of(log[i, n])
        if card < CALL:
            keys[suit_of(card)] = min(keys[suit_of(card)], n)
    keys[known.row[at.TRUMP]] = -1
    for suit in range(SUITS):
        places[suit] = 0
        for other in range(SUITS):
            places[suit] += keys[other] < keys[suit]


def list_tokens(known: Knowledge, i: int, log: Buffer, places: Buffer, tokens: Buffer) -> int:
    """Each is written as `token << 3 | seat`. Returns how many there are, for up to six rivals."""
    row = known.row
    n = _note(tokens, 0, EVERYONE, FIRST.hand_size + row[at.HAND_SIZE])
    n = _note(tokens, n, EVERYONE, FIRST.ranks + row[at.RANKS_KEPT])
    n = _note(tokens, n, EVERYONE, FIRST.rivals + count(known.rivals))
    gone = deck_cards(row[at.RANKS_KEPT]) ^ cards_not_shown(row, 0)
    n = _note_cards(tokens, n, FIRST.own_card, known.hand, places)
    n = _note_cards(tokens, n, FIRST.gone_card, gone, places)
    for rival in range(count(known.rivals)):
        seat = known.clockwise[rival]
        called = row[at.CALLER] == seat
        n = _note(tokens, n, seat, FIRST.held + 2 * known.held[seat] + called)
        is_dog = has(row[at.DOGS], seat)
        n = _note(tokens, n, seat, FIRST.standing + 2 * _standing(row, seat) + is_dog)
    return _note_plays(tokens, n, known, i, log, places)


def _note_plays(
    tokens: Buffer, n: int, known: Knowledge, i: int, log: Buffer, places: Buffer
) -> int:
    row = known.row
    earlier = scratch()  # the round is played again, in a game that has no hands
    for column in range(at.WIDTH):
        earlier[column] = row[column] if column < at.HAND else 0
    start_round(earlier, 0, row[at.TRUMP])
    to_beat = 0
    for made in range(round_begins_at(row, 0, i, log), row[at.MOVES]):
        action = action_of(log[i, made])
        if CALL <= action < KNOCK:
            continue
        seat = earlier[at.TURN]
        if seat != seat_of(log[i, made]):  # the log lacks some moves, as in an old pickle
            break
        if action < CALL:
            if has(known.rivals, seat):
                n = _note_play(tokens, n, known, earlier, action, to_beat, places)
            to_beat = action if has(earlier[at.BEATERS], action) else to_beat
        move(earlier, 0, action)
    return n


def _note_play(
    tokens: Buffer, n: int, known: Knowledge, then: Buffer, card: int, to_beat: int, places: Buffer
) -> int:
    seat = then[at.TURN]
    wins = has(then[at.BEATERS], card)
    follows = suit_of(card) == then[at.LED]
    leads = then[at.TRICK] == 0
    if leads:
        kind = PLAY.lead
    elif follows:
        kind = PLAY.follow_and_win if wins else PLAY.follow_and_lose
    else:
        kind = PLAY.ruff if wins else PLAY.discard
    is_last = count(then[at.WAITING]) == 1
    held = cards_held(then, 0, seat)
    plays_since = min(max(held - 1 - known.held[seat], 0), RECENT - 1)
    placed = _placed(card, places)
    in_suit = kind * SUITS + places[suit_of(card)]
    by_suit = len(PLAY) * SUITS

    n = _note(tokens, n, seat, FIRST.play + (2 * kind + is_last) * DECK + placed)
    n = _note(tokens, n, seat, FIRST.held_at_play + (min(held, LONG_HAND) - 1) * by_suit + in_suit)
    n = _note(tokens, n, seat, FIRST.standing_at_play + _standing(then, seat) * by_suit + in_suit)
    n = _note(tokens, n, seat, FIRST.recent_play + (2 * plays_since + leads) * DECK + placed)
    if leads:
        return n
    return _note(tokens, n, seat, FIRST.card_to_beat + wins * DECK + _placed(to_beat, places))


def _standing(row: Buffer, seat: int) -> int:
    tricks = byte_of(row[at.TRICKS], seat)
    best = 0
    for other in range(MAX_SEATS):
        best = max(best, 0 if other == seat else byte_of(row[at.TRICKS], other))
    if tricks == 0:
        return int(STANDING.needs_trick)
    return int(STANDING.level + min(max(tricks - best, -1), 1))


def _placed(card: int, places: Buffer) -> int:
    suit = suit_of(card)
    return int(card + RANKS * (places[suit] - suit))


def _note(tokens: Buffer, n: int, seat: int, token: int) -> int:
    tokens[n] = token << 3 | seat
    return n + 1


def _note_cards(tokens: Buffer, n: int, first: int, cards: Cards, places: Buffer) -> int:
    while cards:
        n = _note(tokens, n, EVERYONE, first + _placed(lowest(cards), places))
        cards &= cards - 1
    return n
