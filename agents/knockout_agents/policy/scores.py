"""Playing by a network's scores, whatever computes them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knockout_env import Rules, View
from knockout_env.game import Ints
from knockout_env.util import number

from ..bots.built_in import BuiltInAgent
from .networks import Floats

GAMES_AT_ONCE = 512  # a network's hidden layers then stay in cache
CERTAIN = np.float32(1e30)  # stands for a logit of +inf, which would make a softmax NaN


class ScoringAgent(BuiltInAgent):
    """Makes the legal move with the best score, or samples at a temperature."""

    speed = "batched"
    preferences_are = "probability that the network gives it"

    def __init__(self, temperature: float) -> None:
        self._temperature = number("temperature", temperature, 0, 100)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        actions, undecided = self._forced(view)
        for games, some, logits in self._scored(view, undecided):
            if self._temperature:
                moves = np.flatnonzero(logits > -np.inf)
                logits.flat[moves] += self._temperature * rng.gumbel(size=len(moves))
                actions[games] = logits.argmax(axis=1)
            else:
                actions[games] = self._best(some, logits)
        return actions

    def probabilities(self, view: View) -> NDArray[np.float64]:
        """(games, actions): how often `act` makes each move."""
        if self._temperature:
            return self._softmax(view, self._temperature)
        shares = np.zeros((len(view), view.rules.num_actions))
        shares[np.arange(len(view)), self.act(view, _UNUSED)] = ~view.done
        return shares

    def preferences(self, view: View, rng: np.random.Generator) -> NDArray[np.float64]:
        """(games, actions): the network's probability for each action."""
        return self._softmax(view, 1.0)

    def _scores(self, view: View) -> Floats:
        """(games, actions), of which only the legal ones count."""
        raise NotImplementedError

    def _check_rules(self, rules: Rules) -> None:
        """Refuse a game that the network does not know."""

    def _best(self, view: View, logits: Floats) -> Ints:
        return np.asarray(logits.argmax(axis=1))

    def _forced(self, view: View) -> tuple[Ints, Ints]:
        """The first legal action in each game, and the games that have others."""
        self._check_rules(view.rules)
        mask = view.action_mask()
        return mask.argmax(axis=1), np.flatnonzero(np.einsum("ga->g", mask) > 1)

    def _scored(self, view: View, games: Ints) -> Iterator[tuple[Ints, View, Floats]]:
        for chosen in in_blocks(games):
            some = view[chosen]
            yield chosen, some, self._logits(some)

    def _logits(self, view: View) -> Floats:
        """(games, actions): the scores, with -inf for an illegal move."""
        legal = view.action_mask().view(np.bool_)
        logits = np.where(legal, self._scores(view), np.float32(-np.inf))
        if not (logits.max(axis=1) > -np.inf).all():
            raise ValueError("the network's logits are NaN, or -inf for every legal move")
        return np.minimum(logits, CERTAIN)

    def _softmax(self, view: View, temperature: float) -> NDArray[np.float64]:
        """It works on a list of the legal moves, since they are few among the actions."""
        shares = np.zeros((len(view), view.rules.num_actions))
        first, undecided = self._forced(view)
        shares[np.arange(len(view)), first] = ~view.done
        shares[undecided, first[undecided]] = 0
        for games, _, logits in self._scored(view, undecided):
            row, action = np.divmod(np.flatnonzero(logits > -np.inf), logits.shape[1])
            highest = logits[np.arange(len(games)), logits.argmax(axis=1)]
            odds = np.exp((logits[row, action] - highest[row]) / np.float32(temperature))
            shares[games[row], action] = odds / np.bincount(row, odds)[row]
        return shares


def in_blocks(games: Ints) -> Iterator[Ints]:
    return (games[start : start + GAMES_AT_ONCE] for start in range(0, len(games), GAMES_AT_ONCE))


_UNUSED = np.random.default_rng(0)  # at temperature 0, nothing is drawn
