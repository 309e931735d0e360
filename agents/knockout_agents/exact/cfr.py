"""Discounted counterfactual regret minimisation (Brown and Sandholm, arXiv 1809.04040).

The powers are the paper's. Ours runs on the sequence form of one round, with the seats updated in
turn, and merges states that differ only in the names of the suits.
"""

import numpy as np

from knockout_env.game import Floats

from .realization import best_response, blank_plan, levels_of, payoffs, score_chances
from .tree import ROOT, Level, Tree

SEATS = 0, 1
ALPHA, BETA, GAMMA = 1.5, 0, 2  # the powers for gains, losses and the average
TREMBLE = 1e-9  # so that the average also learns what to do after a move that it never makes


class CFRSolver:
    """Solves one tree. `stakes` is (seats, scores), and adds up to 1 over seats."""

    def __init__(self, tree: Tree, stakes: Floats) -> None:
        self.tree = tree
        self._stakes = stakes
        self.iterations = 0
        self._regrets, self._probabilities, self._sums = np.zeros((3, tree.sequences))
        self._plan = blank_plan(tree)
        for seat in SEATS:
            self._match_regrets(seat)
        self._measure()

    def advance(self, iterations: int) -> None:
        for _ in range(iterations):
            self.iterations += 1
            for seat in SEATS:
                self._add_regrets(seat)
                self._match_regrets(seat)
        self._measure()

    def average(self, level: Level) -> Floats:
        """(choices, states): how often the solution makes each move."""
        return _normalised(level, level.of(self._sums))

    def _measure(self) -> None:
        """Set `values`, each seat's chance to win, and `gain`, the tree's own exploitability."""
        plan = blank_plan(self.tree)
        for level in self.tree.levels:
            level.of(plan)[:] = plan[level.parent] * self.average(level)
        self.values = self._stakes @ score_chances(self.tree, plan)
        best = [
            best_response(self.tree, plan, seat, self._stakes[seat])[ROOT + seat] for seat in SEATS
        ]
        self.gain = float(np.mean(best)) - 0.5

    def _add_regrets(self, seat: int) -> None:
        values = payoffs(self.tree, self._plan, seat, self._stakes[seat])
        gains, losses = (1 - 1 / (self.iterations**power + 1) for power in (ALPHA, BETA))
        for level in reversed(levels_of(self.tree, seat)):
            regrets = level.of(self._regrets)
            moves = level.of(values)
            expected = (level.of(self._probabilities) * moves).sum(axis=0)
            regrets += moves / np.maximum(level.copies, 1) - expected
            regrets *= np.where(regrets > 0, gains, losses)
            np.add.at(values, level.parent, expected)

    def _match_regrets(self, seat: int) -> None:
        weight = (self.iterations + 1) ** GAMMA
        for level in levels_of(self.tree, seat):
            probabilities = _normalised(level, np.maximum(level.of(self._regrets), 0))
            reach = self._plan[level.parent]
            level.of(self._probabilities)[:] = probabilities
            level.of(self._plan)[:] = reach * probabilities
            level.of(self._sums)[:] += weight * (reach + TREMBLE) * probabilities


def _normalised(level: Level, weights: Floats) -> Floats:
    """Chances in proportion to the weights (choices, states), or even ones if all are 0."""
    weights = weights + ((level.copies > 0) & ~weights.any(axis=0))
    return np.asarray(weights / (weights * level.copies).sum(axis=0))
