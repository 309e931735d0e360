"""Renaming the suits changes nothing, so an equilibrium need not tell such positions apart.

A position is described by four *signatures*, one for each suit: the ranks held in it, and then
four bits for each event of the round. The first event is the turned-up card or the call, and the
others are the cards played. A *key* adds up their hashes, and so forgets which suit is which.
"""

import numpy as np

from knockout_env.core import CALL, DECK, KNOCK, ONE_SUIT, RANKS, SUITS, Bool, Int, draw, lowest
from knockout_env.game import Ints

from .tree import FIRST_CHOICE, Level, Tree

NO_EVENT = -1

# (actions, suits): 1 to 13 for a card, 14 for a call, and 0 in the other suits and for NO_EVENT.
_MARKS = np.zeros((KNOCK + 1, SUITS), np.int64)
_MARKS[np.arange(DECK), np.arange(DECK) // RANKS] = np.arange(DECK) % RANKS + 1
_MARKS[np.arange(CALL, KNOCK), np.arange(SUITS)] = RANKS + 1


def signatures(hand: Ints, events: Ints) -> Ints:
    """(positions, suits), from hands (positions,) and events (positions, any number)."""
    signed: Ints = hand[:, None] >> RANKS * np.arange(SUITS) & ONE_SUIT
    for number, event in enumerate(events.T):
        signed |= marks(event, number)
    return signed


def marks(event: Ints, number: Int) -> Ints:
    """(..., suits): what an event adds to the signatures, if so many came before it."""
    return np.asarray(_MARKS.take(event, 0) << np.expand_dims(RANKS + 4 * number, -1))


def keys(signed: Ints, caller_follows: Bool) -> Ints:
    """(..., suits) -> (...). A move's key is its position's, with the move as one more event."""
    salt = np.atleast_1d(caller_follows).astype(np.int64)[..., None]
    return np.asarray(np.einsum("...s->...", draw(signed, salt)))


def level_keys(tree: Tree, level: Level) -> tuple[Ints, Ints]:
    """Those of the states (states,), and of their moves (choices, states)."""
    events = _events(tree, level.plays)
    caller_follows = tree.round.caller == 1
    signed = signatures(level.hand, events[level.node])
    moves = keys(signed | marks(level.actions, events.shape[1]), caller_follows)
    return keys(signed, caller_follows), moves


def folded(tree: Tree) -> Tree:
    """The tree with one state, move and leaf for all those that differ only in the suits' names.

    In a plan for it, a sequence has the chance of each one of its copies. Its payoff is their sum.
    """
    renumbered = np.arange(tree.sequences)
    levels = []
    first = FIRST_CHOICE
    for level in tree.levels:
        states, moves = level_keys(tree, level)
        _, kept, state = np.unique(states, return_index=True, return_inverse=True)
        is_move = level.copies[:, kept] > 0
        alike = (moves[:, None] == moves[:, kept[state]]) & is_move[:, state]
        choice = alike.argmax(axis=1)  # the first of the kept state's moves that is alike
        renumbered[level.first :][: choice.size] = (first + choice * len(kept) + state).ravel()
        is_first = choice[:, kept] == np.arange(len(choice))[:, None]
        copies = np.where(is_first & is_move, alike[..., kept].sum(axis=1), 0)

        nodes = level.seat, first, level.plays, level.decision
        found = level.node[kept], level.hand[kept], renumbered[level.parent[kept]]
        levels.append(Level(*nodes, *found, level.actions[:, kept], copies))
        first += copies.size

    leaves = keys(signatures(np.zeros_like(tree.copies), _events(tree, tree.plays)), False)
    _, kept, copies = np.unique(leaves, return_index=True, return_counts=True)
    order = np.argsort(kept)
    kept = kept[order]
    copies = copies[order]
    endings = [
        ending._replace(leaves=slice(*kept.searchsorted([ending.leaves.start, ending.leaves.stop])))
        for ending in tree.endings
    ]
    return tree._replace(
        sequences=first,
        levels=levels,
        endings=endings,
        plays=tree.plays[kept],
        copies=copies,
        last=renumbered[tree.last.take(kept, 2)],
    )


def _events(tree: Tree, plays: Ints) -> Ints:
    return np.insert(plays, 0, lowest(tree.turned_up), axis=1) if tree.turned_up else plays
