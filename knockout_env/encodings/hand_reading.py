"""What each rival probably holds, judged from how it has played this round.

A small network reads the round as a bag of tokens. It gives factors for the odds that mere counting
would give: that each card is the rival's highest in its suit, and that each suit is longer still.
`train/hand_reading.py` fitted it. Its numbers are so coarse that float32 adds them up exactly, and
so every processor gives the same answer.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from ..core import (
    CALL,
    DECK,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    NOBODY,
    RANKS,
    SUITS,
    Buffer,
    Cards,
    Float,
    action_of,
    add_to,
    aligned,
    byte_of,
    cards_held,
    cards_not_shown,
    chance_of_exactly,
    chance_of_none,
    count,
    deck_cards,
    has,
    linear,
    lowest,
    move,
    only_if,
    onward,
    round_begins_at,
    scratch,
    seat_of,
    select,
    start_round,
    suit_cards,
    suit_of,
)
from ..core import layout as at
from .base import columns
from .features import Knowledge

WEIGHTS = Path(__file__).with_suffix(".safetensors")
WIDTH = 96
STEP = 1 / 256  # every weight is a whole number of these
ACTIVATION_STEP = 1 / 64
LOGIT_STEP = 1 / 16
LARGEST_LOGIT = 128  # steps

LENGTHS = 3  # at least two cards, at least three, and at least four
BLOCK = RANKS + LENGTHS  # outputs for each suit
OUTPUTS = SUITS * BLOCK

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
FIRST = type(columns(" ".join(_KINDS)))(*np.cumsum([0, *_KINDS.values()])[:-1].tolist())
VOCABULARY = sum(_KINDS.values())
MOST_TOKENS = 7 * DECK
EVERYONE = NOBODY

BY_SUIT = RANKS + 1 + LENGTHS  # chances
BY_SEAT = SUITS * BY_SUIT
ROOM = (  # what `read_hands` needs: the size and type of three buffers
    (MOST_TOKENS, np.int64),
    ((EVERYONE + 3) * WIDTH, np.float32),
    (MAX_SEATS * BY_SEAT, np.float64),
)

# Rounded, since the last bit of an exponential differs between processors.
_FACTORS = np.exp(np.arange(-LARGEST_LOGIT, LARGEST_LOGIT + 1) * LOGIT_STEP).round(6)


@cache
def load_reader() -> NDArray[np.float32]:
    """The tokens' rows, and then the two layers."""
    arrays = load_file(WEIGHTS)
    parts = [arrays[name].ravel() for name in ("tokens", "hidden", "output")]
    return aligned(np.concatenate(parts) * STEP)


def has_shown(known: Knowledge, seat: int) -> bool:
    """Whether the rival has done anything to judge by, and has cards left."""
    row = known.row
    called = row[at.CALLER] == seat and row[at.TRUMP] != NO_SUIT
    return bool((called or row[at.PLAYED + seat] != 0) and known.held[seat] > 0)


# The tokens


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
    """Each is written as `token << 3 | seat`. Returns how many there are."""
    row = known.row
    n = _note(tokens, 0, EVERYONE, FIRST.hand_size + row[at.HAND_SIZE])
    n = _note(tokens, n, EVERYONE, FIRST.ranks + row[at.RANKS_KEPT])
    n = _note(tokens, n, EVERYONE, FIRST.rivals + min(count(known.rivals), MAX_SEATS - 1))
    gone = deck_cards(row[at.RANKS_KEPT]) ^ cards_not_shown(row, 0)
    n = _note_cards(tokens, n, FIRST.own_card, known.hand, places)
    n = _note_cards(tokens, n, FIRST.gone_card, gone, places)
    for rival in range(count(known.rivals)):
        seat = known.clockwise[rival]
        called = row[at.CALLER] == seat
        n = _note(tokens, n, seat, FIRST.held + 2 * known.held[seat] + called)
        n = _note(
            tokens, n, seat, FIRST.standing + 2 * _standing(row, seat) + has(row[at.DOGS], seat)
        )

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


# The network


def read_hands(
    known: Knowledge,
    i: int,
    log: Buffer,
    reader: Buffer,
    tokens: Buffer,
    sums: Buffer,
    chances: Buffer,
) -> None:
    """Fill `chances` (seats, suits, BY_SUIT) for the rivals, as `_read_suit` describes.

    The last three arguments are the caller's ROOM.
    """
    places = scratch()
    order_suits(known, i, log, places)
    for n in range((EVERYONE + 1) * WIDTH):
        sums[n] = 0
    for n in range(list_tokens(known, i, log, places, tokens)):
        seat = tokens[n] & 7
        add_to(onward(sums, seat * WIDTH), onward(reader, (tokens[n] >> 3) * WIDTH), WIDTH)

    hidden = onward(sums, (EVERYONE + 1) * WIDTH)
    logits = onward(hidden, WIDTH)
    for rival in range(count(known.rivals)):
        seat = known.clockwise[rival]
        if has_shown(known, seat):
            own = onward(sums, seat * WIDTH)
            add_to(own, onward(sums, EVERYONE * WIDTH), WIDTH)
            _forward(onward(reader, VOCABULARY * WIDTH), own, hidden, logits)
        else:
            for n in range(OUTPUTS):
                logits[n] = 0
        for suit in range(SUITS):
            out = onward(chances, seat * BY_SEAT + suit * BY_SUIT)
            block = onward(logits, places[suit] * BLOCK)
            _read_suit(block, known.possible[seat], known.held[seat], suit, out)


def _forward(layer: Buffer, sums: Buffer, hidden: Buffer, logits: Buffer) -> None:
    _activate(sums)
    layer = linear(layer, sums, 1, WIDTH, WIDTH, hidden, WIDTH)
    _activate(hidden)
    linear(layer, hidden, 1, WIDTH, WIDTH, logits, OUTPUTS)
    for n in range(OUTPUTS):
        steps = np.floor(logits[n] * np.float32(1 / LOGIT_STEP) + np.float32(0.5))
        logits[n] = min(max(steps, np.float32(-LARGEST_LOGIT)), np.float32(LARGEST_LOGIT))


def _activate(values: Buffer) -> None:
    """A ReLU, rounded down."""
    for n in range(WIDTH):
        doubled = values[n] + abs(values[n])
        steps = np.floor(doubled * np.float32(0.5 / ACTIVATION_STEP))
        values[n] = steps * np.float32(ACTIVATION_STEP)


# The chances


def _read_suit(logits: Buffer, pool: Cards, held: int, suit: int, chances: Buffer) -> None:
    """For a hand of `held` cards from the pool, and one suit's BLOCK of logits.

    `chances[k]` is that it has none of the suit from rank k up, for k from 0 to RANKS. After those
    come the chances that it has at least two, three and four.
    """
    cards = pool & suit_cards(suit)
    others = count(pool) - held  # the cards of the pool that it does not hold
    none = chances[RANKS] = 1.0
    for rank in range(RANKS - 1, -1, -1):  # a branch here would often be mispredicted
        in_pool = has(cards, RANKS * suit + rank)
        for_it = only_if(in_pool, held)
        against = select(for_it > 0, max(others, 0), 1)
        none *= against / (against + for_it * _factor(logits[rank]))
        others -= in_pool
        chances[rank] = none

    longer = 1 - none
    by_counting = 1 - chance_of_none(cards, pool, held)
    for length in range(1, LENGTHS + 1):
        if min(held, count(cards)) <= length:
            longer = 0.0
        else:
            no_more = chance_of_exactly(length, cards, pool, held)
            by_counting -= no_more
            more = by_counting * _factor(logits[RANKS - 1 + length])
            longer *= more / (more + no_more)
        chances[RANKS + length] = longer


def _factor(logit: Float) -> Float:
    """By which a logit, in whole steps from `_forward`, multiplies the odds."""
    return onward(_FACTORS, 0)[LARGEST_LOGIT + int(logit)]
