"""Valuing play on a tree.

A *realization plan* (sequences,) is the chance that a player makes all the choices of each
sequence, were the cards and the rivals to allow it. One array holds every seat's plan.
"""

from collections.abc import Iterator

import numpy as np

from knockout_env.game import Floats, Ints

from .tree import FIRST_CHOICE, ROOT, Level, Tree

ENTRIES_AT_ONCE = 2**16  # leaves times the rivals' last cards; so many stay in cache


def blank_plan(tree: Tree) -> Floats:
    plan = np.zeros(tree.sequences)
    plan[ROOT:FIRST_CHOICE] = 1
    return plan


def levels_of(tree: Tree, seat: int) -> list[Level]:
    return [level for level in tree.levels if level.seat == seat]


def payoffs(tree: Tree, plan: Floats, seat: int, stakes: Floats) -> Floats:
    """(sequences,): what a seat wins where each is its last, times the chance of getting there.

    That chance is the deal's and the rivals' alone. `stakes` is (scores,).
    """
    values = np.zeros(tree.last.shape[1:])
    paid = np.append(stakes / tree.deals, 0)
    for leaves, rivals, score in _meetings(tree, plan, seat):
        values[: len(score), leaves] = paid[score] @ rivals
    return np.bincount(tree.last[seat].ravel(), values.ravel(), tree.sequences).astype(float)


def score_chances(tree: Tree, plan: Floats) -> Floats:
    """(scores,): the chance of each, if everyone keeps to the plan."""
    chances = np.zeros(tree.scores + 1)
    for leaves, rivals, score in _meetings(tree, plan, 0):
        met = plan[tree.last[0, : len(score)][:, leaves]] @ rivals.T
        chances += np.bincount(score.ravel(), met.ravel(), len(chances))
    return chances[:-1] / tree.deals


def _meetings(tree: Tree, plan: Floats, seat: int) -> Iterator[tuple[Ints | slice, Floats, Ints]]:
    """Some leaves at a time, with the rivals' joint plan (their last cards, leaves) and the score
    (the seat's last card, their last cards).
    """
    for leaves, score in tree.endings:
        by_card = np.moveaxis(score, seat, 0).reshape(score.shape[seat], -1)
        rivals = [(rival, cards) for rival, cards in enumerate(score.shape) if rival != seat]
        step = ENTRIES_AT_ONCE // by_card.shape[1]
        for start in range(leaves.start, leaves.stop, step):
            some: Ints | slice = slice(start, min(start + step, leaves.stop))
            plans = [plan.take(tree.last[rival, :cards, some]) for rival, cards in rivals]
            if len(plans) > 1:  # rivals that seldom mix their moves meet at few of the leaves
                met = np.flatnonzero(np.all([one.any(axis=0) for one in plans], axis=0))
                some = start + met
                plans = [one.take(met, 1) for one in plans]
            joint = plans[0] * tree.copies[some]
            for one in plans[1:]:
                joint = (joint[:, None] * one).reshape(len(joint) * len(one), -1)
            yield some, joint, by_card


def best_response(tree: Tree, plan: Floats, seat: int, stakes: Floats) -> Floats:
    """(sequences,): each one's counterfactual value to a seat that plays its best from there on.

    At `ROOT + seat` is the most that it can win against the rivals' plans.
    """
    values = payoffs(tree, plan, seat, stakes)
    for level in reversed(levels_of(tree, seat)):
        best = (level.of(values) / np.maximum(level.copies, 1)).max(axis=0)
        np.add.at(values, level.parent, best)
    return values


def regrets(level: Level, plan: Floats, values: Floats) -> Floats:
    """(choices, states): what the seat's own plan gives up by each move, given `best_response`.

    Over all its levels, they add up to the best response's gain.
    """
    return np.asarray(level.of(plan) * (level.of(values).max(axis=0) - level.of(values)))
