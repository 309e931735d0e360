"""A best response on disk, and playing by it.

The file lists only the states in which `greedy` would go wrong, among those that the response's own
play can reach. That keeps it small, and gives it a sensible move where the rivals never lead it.
"""

import numpy as np

from knockout_env import Rules, View
from knockout_env.core import (
    CALL,
    KNOCK,
    Buffer,
    action_of,
    draw,
    has,
    round_begins_at,
    run_per_game,
    setting_of,
)
from knockout_env.core import layout as at
from knockout_env.game import Floats, Ints
from knockout_env.game.rows import log_of, rows_of
from knockout_env.util import Output, StrPath, stored

from ..bots.greedy import GreedyAgent
from ..policy.weights import Header
from .extraction import in_chunks
from .positions import Positions
from .realization import blank_plan, levels_of
from .tables import TableAgent, TableFile

RESPONSE = TableFile("response", keys="states", entries="moves")
TIE = 1e-12  # moves whose values are in this ratio differ only by rounding

_GREEDY = GreedyAgent()
_UNUSED = np.random.default_rng(0)


class ResponseTable:
    """Gathers each seat's best moves, a round at a time."""

    def __init__(self) -> None:
        self._states = [np.empty(0, np.int64)]
        self._moves = [np.empty(0, np.int8)]

    def add(self, positions: Positions, seat: int, values: Floats) -> None:
        """`seat` counts from the opener, and `values` are its `best_response`."""
        plan = blank_plan(positions.tree)
        for level in levels_of(positions.tree, seat):
            reached = np.flatnonzero(plan[level.parent])
            for states in (reached[some] for some in in_chunks(reached)):
                view = positions.view(level, states)
                actions = positions.actions(level, states)
                worth = level.of(values)[:, states]
                each = np.arange(len(states))
                choice = (actions == _GREEDY.act(view, _UNUSED)).argmax(axis=0)
                wrong = worth[choice, each] < (1 - TIE) * worth.max(axis=0)
                choice[wrong] = worth.argmax(axis=0)[wrong]
                level.of(plan)[choice, states] = 1
                self._states.append(state_keys(view)[wrong])
                self._moves.append(actions[choice, each][wrong].astype(np.int8))

    def save(self, path: Output, rules: Rules, found: Header) -> None:
        states = np.concatenate(self._states)
        moves = np.concatenate(self._moves)
        RESPONSE.save(path, rules, states, moves, found=found)


@stored(path="_path", states="_keys", moves="_entries")
class ResponseAgent(TableAgent):
    """The best response in a file from `exploit`. It responds in whichever seat it is put."""

    def __init__(self, path: StrPath) -> None:
        super().__init__(path, RESPONSE)

    def act(self, view: View, rng: np.random.Generator) -> Ints:
        self._check_rules(view.rules)
        actions = _GREEDY.act(view, rng)
        listed, places = self._find(state_keys(view))
        moves = self._entries[places[listed]].astype(np.int64)
        legal = has(rows_of(view)[listed, at.LEGAL], moves) == 1  # two keys might be the same
        actions[listed] = np.where(legal, moves, actions[listed])
        return actions


def state_keys(view: View) -> Ints:
    """(games,): a hash of all that the seat on turn knows of this round. Files depend on it."""
    keys = np.empty(len(view), np.int64)
    run_per_game(_key, rows_of(view), log_of(view), keys)
    return keys


def _key(state: Buffer, game: int, i: int, log: Buffer, keys: Buffer) -> None:
    size, alive, caller, opener, dogs, life_left = setting_of(state, game)
    hand = state[game + at.HAND + state[game + at.TURN]]
    trump = state[game + at.TRUMP]
    key = draw(draw(draw(0, hand), state[game + at.TURNED_UP]), trump)
    for fact in (size, alive, caller, opener, dogs, life_left):
        key = draw(key, fact)
    for n in range(round_begins_at(state, game, i, log), state[game + at.MOVES]):
        action = action_of(log[i, n])
        if not CALL <= action < KNOCK:  # a game that began after the call has none in its log
            key = draw(key, action)
    keys[i] = key
