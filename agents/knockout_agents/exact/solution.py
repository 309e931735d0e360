"""A solution on disk, and playing by it."""

import numpy as np

from knockout_env import View
from knockout_env.core import CALL, NO_SUIT, NOBODY, action_of, count, lowest
from knockout_env.core import layout as at
from knockout_env.game import Floats, Ints, check_rng
from knockout_env.game.rows import log_of, rows_of
from knockout_env.util import StrPath, stored

from .symmetry import NO_EVENT, keys, marks, signatures
from .tables import TableAgent, TableFile

SOLUTION = TableFile("solution", keys="moves", entries="probabilities")


@stored(path="_path", moves="_keys", chances="_entries")
class SolutionAgent(TableAgent):
    """The equilibrium in a file from `solve`. It plays only the `rules` that it was solved for."""

    def __init__(self, path: StrPath) -> None:
        super().__init__(path, SOLUTION)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        running = self.probabilities(view).cumsum(axis=1)
        drawn = check_rng(rng).random((len(view), 1)) * running[:, -1:]
        return np.asarray((running > drawn).argmax(axis=1))

    def probabilities(self, view: View) -> Floats:
        """(games, actions): how often `act` makes each move."""
        self._check_rules(view.rules)
        mask = view.action_mask()
        probabilities = mask.astype(float)
        undecided = np.flatnonzero(count(rows_of(view)[:, at.LEGAL]) > 1)
        game, action = np.divmod(np.flatnonzero(mask[undecided].view(np.bool_)), mask.shape[1])
        chances = self._look_up(_move_keys(view[undecided], game, action))
        probabilities[undecided[game], action] = chances / np.bincount(game, chances)[game]
        return probabilities

    def _look_up(self, moves: Ints) -> Floats:
        listed, places = self._find(moves)
        if not listed.all():
            raise ValueError(
                f"{self._path} has no move for this position: it needs the round as it was dealt "
                "and played, with the turned-up card in round 1, and the cards in their order"
            )
        return self._entries[places].astype(float)


def _move_keys(view: View, game: Ints, action: Ints) -> Ints:
    """The key of each action, in its game of the view."""
    rows = rows_of(view)
    log = log_of(view)
    games = np.arange(len(view))
    trump = rows[:, at.TRUMP]
    turned_up = rows[:, at.TURNED_UP]
    caller = rows[:, at.CALLER]
    played = count(rows[:, at.PLAYED] | rows[:, at.PLAYED + 1])

    number = np.arange(played.max(initial=0))
    entries = (rows[:, at.MOVES] - played)[:, None] + number
    cards = action_of(log[games[:, None], entries.clip(0, log.shape[1] - 1)])
    cards[(number >= played[:, None]) | (entries < 0)] = NO_EVENT
    called = np.where(trump == NO_SUIT, NO_EVENT, CALL + trump)
    events = np.column_stack([np.where(turned_up, lowest(turned_up), called), cards])

    signed = signatures(rows[games, at.HAND + rows[:, at.TURN]], events)
    caller_follows = (caller != NOBODY) & (caller != rows[:, at.OPENER])
    so_far = played + (trump != NO_SUIT)
    return keys(signed[game] | marks(action, so_far[game]), caller_follows[game])
