"""Every choice in a round, in sequence form (von Stengel, Games and Economic Behavior 14, 1996).

A *node* is what an onlooker has seen: the moves so far, in order. A node and a hand make an
information state. A *sequence* is a move in a state that has a choice, and stands for all of that
player's choices up to there.

The paper has one payoff matrix for the whole game. Ours never lists the deals. The last trick is
forced, so at the *leaves*, the nodes before it, one small array with an axis for each seat plays
all the last cards against each other. Every move is made by the core's rules.
"""

from functools import reduce
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from knockout_env import Rules
from knockout_env.core import (
    ALL_CARDS,
    KNOCK,
    MAX_SEATS,
    NO_SUIT,
    SUITS,
    Buffer,
    Int,
    NumpyBackend,
    RoundSetting,
    Rows,
    cards_held,
    count,
    deck_cards,
    has,
    legal_cards,
    lowest,
    move,
    some,
    suit_cards,
    those,
    unpack,
)
from knockout_env.core import layout as at
from knockout_env.game import Bools, Floats, Ints, members

from .rounds import scores_of, start_row

IMPOSSIBLE = 0  # the sequence of a card that a seat cannot hold at a leaf
ROOT = 1  # + seat: the sequence of no choices
FIRST_CHOICE = ROOT + MAX_SEATS

STAY = KNOCK + 1  # in place of a move, at a leaf that a dog's early card has made shallow
ACTIONS = STAY + 1

DECISIONS = "call", "lead", "follow"


class Level(NamedTuple):
    """One seat's states with a choice, after a given number of moves. Seat 0 is the opener."""

    seat: int
    first: int  # its sequences are numbered from here, in the order of `actions`
    plays: Ints  # (nodes, moves)
    decision: Ints  # (nodes,): one of DECISIONS
    node: Ints  # (states,)
    hand: Ints  # (states,)
    parent: Ints  # (states,): the sequence that leads here
    actions: Ints  # (choices, states)
    copies: Ints  # (choices, states): how many moves the action stands for; 0 for padding

    def of(self, by_sequence: Floats) -> Floats:
        """(choices, states): this level's part of an array, as a view to read or write."""
        return by_sequence[self.first : self.first + self.actions.size].reshape(self.actions.shape)


class Ending(NamedTuple):
    """The leaves that have the same trumps, leader, players and score.

    `score` has an axis for each seat's last card, of length 1 if it has none. An entry is a place
    in `scores_of` the round, or one past the last if two of the cards are the same.
    """

    leaves: slice
    score: Ints


class Tree(NamedTuple):
    round: RoundSetting
    turned_up: int  # a set of one card, or none
    deals: int
    scores: int
    sequences: int
    levels: list[Level]  # in the order of play
    endings: list[Ending]
    plays: Ints  # (leaves, moves)
    copies: Ints  # (leaves,): how many leaves each stands for
    last: Ints  # (seats, cards, leaves): the sequence that leaves a seat with that card


class Holdings(NamedTuple):
    """All that one seat might be holding, at all the nodes of a depth."""

    node: Ints
    hand: Ints
    sequence: Ints


def grow(rules: Rules, round: RoundSetting, turned_up: int) -> Tree:
    """The tree of a round that seat 0 opens."""
    deck = deck_cards(rules.ranks) ^ turned_up
    start = start_row(rules, round, turned_up)
    cards = np.array([1 << card for card in members(deck)])
    dealt = [cards_held(start, 0, seat) for seat in range(rules.num_players)]
    held = []
    deals = 1
    for seat, size in enumerate(dealt):
        hands = np.array([sum(hand) for hand in combinations(cards.tolist(), size)])
        held.append(Holdings(np.zeros_like(hands), hands, np.full_like(hands, ROOT + seat)))
        deals *= comb(len(cards) - sum(dealt[:seat]), size)
    rows = np.array([start])
    plays = np.empty((1, 0), np.int64)
    levels = []
    sequences = FIRST_CHOICE

    while not _is_leaf(rows).all():
        reached = np.zeros(len(rows) * ACTIONS, np.bool_)
        for seat in range(len(held)):
            level, held[seat] = _branch(rows, plays, deck, seat, held[seat], sequences)
            sequences += level.actions.size
            levels += [level] if level.actions.size else []
            reached[held[seat].node] = True
        parents, actions = np.divmod(np.flatnonzero(reached), ACTIONS)
        rows = rows[parents]
        plays = np.column_stack([plays[parents], actions])
        NumpyBackend().run(_move, rows, actions)
        number = np.cumsum(reached) - 1
        held = _possible(rows, deck, dealt, [one._replace(node=number[one.node]) for one in held])

    last = np.full((len(held), len(cards), len(rows)), IMPOSSIBLE)
    for seat, (node, hand, sequence) in enumerate(held):
        place_in_deck = np.where(hand != 0, count(deck & hand - 1), 0)
        last[seat, place_in_deck, node] = sequence
    scores = scores_of(rules, round)
    order, endings = _endings(rows, cards, scores)
    leaves = plays[order], np.ones_like(order), last.take(order, 2)
    return Tree(round, turned_up, deals, len(scores), sequences, levels, endings, *leaves)


def legal_moves(rows: Rows, node: Ints, hand: Ints) -> Ints:
    """(hands,): what the seat on turn may do with each hand, given an onlooker's rows."""
    calling = (rows[:, at.TRUMP] == NO_SUIT)[node]
    cards = np.where(calling, 0, legal_cards(hand, rows[:, at.LED][node]))
    return np.asarray(cards | (rows[:, at.LEGAL] & ~ALL_CARDS)[node])


def _is_leaf(rows: Rows) -> Bools:
    return np.asarray((rows[:, at.TRICKS_LEFT] == 1) & (rows[:, at.TRUMP] != NO_SUIT))


def _move(state: Buffer, game: Int, i: Int, actions: Buffer) -> None:
    if some(moving := actions[i] != STAY):
        move(state, those(game, moving), those(actions[i], moving))


def _could_hold(rows: Rows, deck: int, seat: Int) -> Ints:
    """(nodes,): the cards that an onlooker cannot rule out of a seat's hand."""
    cards = deck & ~rows[:, at.PLAYED : at.PLAYED + MAX_SEATS].sum(axis=1)
    for suit in range(SUITS):
        is_void = has(rows[:, at.VOIDS], SUITS * seat + suit)
        cards &= ~np.where(is_void, suit_cards(suit), 0)
    return np.asarray(cards)


def _branch(
    rows: Rows, plays: Ints, deck: int, seat: int, held: Holdings, first: int
) -> tuple[Level, Holdings]:
    """A seat's choices here, and its holdings after any move, at `node * ACTIONS + action`."""
    node, hand, parent = held
    turn = rows[:, at.TURN]
    calling = rows[:, at.TRUMP] == NO_SUIT
    anyones = np.where(calling, 0, _could_hold(rows, deck, turn)) | rows[:, at.LEGAL] & ~ALL_CARDS
    on_turn = (turn == seat)[node]
    options = np.where(on_turn, legal_moves(rows, node, hand), anyones[node] & ~hand)
    options[_is_leaf(rows)[node]] = 1 << STAY
    sizes = count(options)
    holding, action = np.divmod(np.flatnonzero(unpack(options, ACTIONS).view(np.bool_)), ACTIONS)

    chooses = on_turn & (sizes > 1)
    shape = sizes[chooses].max(initial=0), np.count_nonzero(chooses)
    chosen = np.flatnonzero(chooses[holding])
    choice = chosen - (np.cumsum(sizes) - sizes)[holding[chosen]]
    place = choice * shape[1] + (np.cumsum(chooses) - 1)[holding[chosen]]
    actions = np.zeros(shape, int)
    copies = np.zeros(shape, int)
    sequence = parent[holding]
    actions.ravel()[place] = action[chosen]
    copies.ravel()[place] = 1
    sequence[chosen] = first + place

    nodes, state_node = np.unique(node[chooses], return_inverse=True)
    decision = np.select([calling, rows[:, at.TRICK] == 0], [0, 1], 2)
    states = plays[nodes], decision[nodes], state_node, hand[chooses], parent[chooses]
    after = Holdings(node[holding] * ACTIONS + action, hand[holding] & ~(1 << action), sequence)
    return Level(seat, first, *states, actions, copies), after


def _possible(rows: Rows, deck: int, dealt: list[int], held: list[Holdings]) -> list[Holdings]:
    """Drop the hands that leave some group of rivals too few cards, given their voids."""
    seats = range(len(dealt))
    pools = [_could_hold(rows, deck, seat) for seat in seats]
    needs = [dealt[seat] - count(rows[:, at.PLAYED + seat]) for seat in seats]
    kept = []
    for seat, (node, hand, sequence) in enumerate(held):
        fits = np.ones(len(node), np.bool_)
        rivals = [other for other in seats if other != seat]
        for group in (one for size in seats[1:] for one in combinations(rivals, size)):
            pool = reduce(np.bitwise_or, (pools[rival] for rival in group))
            needed = np.sum([needs[rival] for rival in group], axis=0)
            fits &= np.bitwise_count(pool[node] & ~hand) >= needed[node]
        kept.append(Holdings(node[fits], hand[fits], sequence[fits]))
    return kept


def _endings(rows: Rows, cards: Ints, scores: list[int]) -> tuple[Ints, list[Ending]]:
    """An order of the leaves that brings each ending's together, and the endings."""
    facts = rows[:, [at.TRICKS, at.WAITING, at.LEADER, at.TRUMP]].T
    order = np.lexsort(facts)
    starts = np.flatnonzero(np.diff(facts[:, order], prepend=-1).any(axis=0)).tolist()
    return order, [
        Ending(slice(start, stop), _last_trick(rows[order[start]], cards, scores))
        for start, stop in zip(starts, [*starts[1:], len(order)], strict=True)
    ]


def _last_trick(leaf: Ints, cards: Ints, scores: list[int]) -> Ints:
    players = leaf[at.NUM_PLAYERS]
    playing = int(leaf[at.WAITING])
    choices = (cards if has(playing, seat) else [0] for seat in range(players))
    hands = np.stack(np.meshgrid(*choices, indexing="ij"), axis=-1)
    rows = np.tile(leaf, (hands.size // players, 1))
    rows[:, at.HAND : at.HAND + players] = hands.reshape(-1, players)
    for _ in range(count(playing)):
        NumpyBackend().run(_play_last_card, rows)
    score = (rows[:, [at.TRICKS]] == scores).argmax(axis=1).reshape(hands.shape[:-1])
    different = count(np.bitwise_or.reduce(hands, axis=-1)) == count(playing)
    return np.where(different, score, len(scores))


def _play_last_card(state: Buffer, game: Int, i: Int) -> None:
    move(state, game, lowest(state[game + at.HAND + state[game + at.TURN]]))
