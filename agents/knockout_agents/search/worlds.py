"""Sampling the games that fit what a player has seen, each with the same chance.

The hidden cards of the other hands are places to fill, and a seat's voids bar some suits from its
places. We first count the ways to finish the deal from every state of "so many cards of each suit
used". Picking each card in proportion to those counts is then exactly uniform, and cannot reach a
dead end. Places without voids need no counting, so they are filled last, by a plain shuffle.
"""

from collections.abc import Sequence, Sized
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from knockout_env import Batch, View
from knockout_env.core import (
    NOBODY,
    SUITS,
    WORLD,
    Buffer,
    Cards,
    Float,
    Int,
    Rows,
    below,
    cards_held,
    count,
    draw,
    has,
    is_void,
    lowest,
    nth,
    run_per_game,
    scratch,
    suit_cards,
    unseen_cards,
)
from knockout_env.core import layout as at
from knockout_env.game import MAX_GAMES, Ints, Reward, check_rng
from knockout_env.game.rows import backend_of, batch_of, log_of, rows_of
from knockout_env.util import instance_of, known_names, whole_number

REDRAWS = 6

Plan = tuple[Cards, Int, Int]  # the unseen cards, the places under a void, and all the places


class BatchOptions(TypedDict, total=False):
    autoreset: bool
    backend: str
    illegal_action: str
    reward: Reward
    threads: int


def sample_worlds(
    view: View, worlds: int, rng: np.random.Generator, **options: Unpack[BatchOptions]
) -> Batch:
    """A batch of `worlds` games for each game of the view, those of the first game first.

    In each, the viewer knows just what it knows now. The hidden cards are uniform over all the
    deals that fit, and later rounds are dealt afresh. `options` go to `Batch`, as in reward="rank".
    """
    view = instance_of("view", view, View)
    worlds = whole_number("worlds", worlds, 1, MAX_GAMES // max(len(view), 1))
    known_names("option", options, tuple(BatchOptions.__annotations__))
    nobody = np.zeros(len(view), np.int64)
    sampled = dealt_again(rows_of(view), nobody, np.full(len(view), worlds), rng)
    log = log_of(view).repeat(worlds, axis=0)
    options.setdefault("backend", backend_of(view).name)
    return batch_of(sampled, log, view.rules, **options)


def dealt_again(rows: Rows, known: Ints, copies: Ints, rng: np.random.Generator) -> Rows:
    """So many `copies` of each row, with new hands for all but the seat on turn and the `known`.

    `known` has a set of seats for each row.
    """
    sampled = np.empty((copies.sum(), at.WIDTH), np.int64)
    firsts = copies.cumsum() - copies
    keys = keys_for(rows, rng)
    run_per_game(_sample, rows, keys, known, copies, firsts, room_for_ways(), sampled.reshape(-1))
    return sampled


def joined(batches: Sequence[Batch]) -> Batch:
    """The games of them all, which have the same rules, in one."""
    rows = np.concatenate([rows_of(one) for one in batches])
    log = np.concatenate([log_of(one) for one in batches])
    return batch_of(rows, log, batches[0].rules)


def is_possible(view: View) -> bool:
    """Whether any deal fits a view of one game. Only one that a person typed can fail this."""
    ways = room_for_ways()
    make_plan(rows_of(view)[0].tolist(), 0, scratch(), ways)
    return bool(ways[0])


def keys_for(games: Sized, rng: np.random.Generator) -> NDArray[np.int64]:
    return check_rng(rng).integers(2**63, size=len(games))


def room_for_ways() -> NDArray[np.float64]:
    """Indexed by the cards used of each suit, four bits a suit."""
    return np.empty(16**SUITS)


def _sample(
    state: Buffer,
    game: int,
    i: int,
    keys: Buffer,
    known: Buffer,
    copies: Buffer,
    firsts: Buffer,
    ways: Buffer,
    sampled: Buffer,
) -> None:
    """While the others are dealt, a known hand counts as played, which takes it out of the deck."""
    if not copies[i]:
        return
    seen = scratch()
    copy_game(state, game, seen, 0)
    for seat in range(seen[at.NUM_PLAYERS]):
        if has(known[i], seat):
            seen[at.PLAYED + seat] |= seen[at.HAND + seat]
        elif seat != seen[at.TURN]:
            seen[at.HAND + seat] = 0
    places = scratch()
    world = scratch()
    plan = make_plan(seen, 0, places, ways)
    for n in range(copies[i]):
        sample_world(seen, 0, plan, places, ways, draw(keys[i], n), world)
        for seat in range(seen[at.NUM_PLAYERS]):
            world[at.PLAYED + seat] = state[game + at.PLAYED + seat]
        copy_game(world, 0, sampled, (firsts[i] + n) * at.WIDTH)


def copy_game(source: Buffer, game: int, target: Buffer, copy: int) -> None:
    for column in range(at.WIDTH):
        target[copy + column] = source[game + column]


def make_plan(state: Buffer, game: int, places: Buffer, ways: Buffer) -> Plan:
    """List the seat of each hidden card in `places`, and count the `ways` to fill them."""
    unseen = unseen_cards(state, game)
    total = 0
    barred = 0
    for has_voids in (True, False):
        barred = total
        for seat in range(state[game + at.NUM_PLAYERS]):
            voids = state[game + at.VOIDS] >> SUITS * seat & 15
            if seat != state[game + at.TURN] and (voids != 0) == has_voids:
                for _ in range(cards_held(state, game, seat)):
                    places[total] = seat
                    total += 1

    for spades in range(min(barred, count(unseen & suit_cards(3))), -1, -1):
        for hearts in range(min(barred - spades, count(unseen & suit_cards(2))), -1, -1):
            room = barred - spades - hearts
            for diamonds in range(min(room, count(unseen & suit_cards(1))), -1, -1):
                for clubs in range(min(room - diamonds, count(unseen & suit_cards(0))), -1, -1):
                    used = clubs | diamonds << 4 | hearts << 8 | spades << 12
                    place = clubs + diamonds + hearts + spades
                    ways[used] = 1.0 if place == barred else 0.0
                    for suit in range(SUITS if place < barred else 0):
                        ways[used] += _ways_with(
                            state, game, unseen, ways, used, places[place], suit
                        )
    return unseen, barred, total


def _ways_with(
    state: Buffer, game: int, unseen: Cards, ways: Buffer, used: int, seat: int, suit: int
) -> Float:
    """The ways to finish the deal if the next card, which goes to `seat`, is of this suit."""
    left = count(unseen & suit_cards(suit)) - (used >> 4 * suit & 15)
    if left == 0 or is_void(state, game, seat, suit):
        return 0.0
    return left * ways[used + (1 << 4 * suit)]


def sample_world(
    state: Buffer, game: int, plan: Plan, places: Buffer, ways: Buffer, seed: int, world: Buffer
) -> None:
    """Make `world` a copy of the game, with the hidden hands filled in and a seed of its own."""
    unseen, barred, total = plan
    copy_game(state, game, world, 0)
    world[at.SEED] = seed
    key = draw(seed, WORLD)
    left = unseen
    used = 0
    for place in range(barred):
        chosen = 0
        mark = draw(key, 64 + place) / 2.0**63 * ways[used]
        for suit in range(SUITS):
            share = _ways_with(state, game, unseen, ways, used, places[place], suit)
            if share > 0 and mark >= 0:
                chosen = suit
            mark -= share
        cards = left & suit_cards(chosen)
        card = 1 << nth(cards, below(count(cards), key, place))
        world[at.HAND + places[place]] |= card
        left = left ^ card
        used = used + (1 << 4 * chosen)

    deck = scratch()
    size = count(left)
    for n in range(size):
        deck[n] = lowest(left)
        left &= left - 1
    for place in range(barred, total):
        pick = below(size, key, place)
        size = size - 1
        world[at.HAND + places[place]] |= 1 << deck[pick]
        deck[pick] = deck[size]


def sample_likely_world(
    state: Buffer, game: int, plan: Plan, places: Buffer, ways: Buffer, seed: int, world: Buffer
) -> None:
    """For search: redraw, a few times at most, until a rival caller named its longest suit."""
    caller = state[game + at.CALLER]
    trump = state[game + at.TRUMP]
    for attempt in range(REDRAWS):
        sample_world(state, game, plan, places, ways, draw(seed, attempt), world)
        if caller in (NOBODY, state[game + at.TURN]):
            return
        dealt = world[at.HAND + caller] | world[at.PLAYED + caller]
        longest = 0
        for suit in range(SUITS):
            longest = max(longest, count(dealt & suit_cards(suit)))
        if count(dealt & suit_cards(trump)) == longest:
            return
