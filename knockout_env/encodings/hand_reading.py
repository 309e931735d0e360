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
    MAX_SEATS,
    NO_SUIT,
    RANKS,
    SUITS,
    Buffer,
    Cards,
    Float,
    add_to,
    aligned,
    chance_of_exactly,
    chance_of_none,
    count,
    has,
    linear,
    only_if,
    onward,
    scratch,
    select,
    suit_cards,
)
from ..core import layout as at
from .features import Knowledge
from .round_tokens import EVERYONE, MOST_TOKENS, VOCABULARY, list_tokens, order_suits

WEIGHTS = Path(__file__).with_suffix(".safetensors")
WIDTH = 96
STEP = 1 / 256  # every weight is a whole number of these
ACTIVATION_STEP = 1 / 64
LOGIT_STEP = 1 / 16
LARGEST_LOGIT = 128  # steps

LENGTHS = 3  # at least two cards, at least three, and at least four
BLOCK = RANKS + LENGTHS  # outputs for each suit
OUTPUTS = SUITS * BLOCK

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
