"""Determinization: try every move in many sampled worlds, and play the one that comes out best.

Perfect-information Monte Carlo would solve each world. Ours plays it out greedily instead, so that
no player in it acts on cards that it cannot see.
"""

import numpy as np
from numpy.typing import NDArray

from knockout_env import View
from knockout_env.core import Buffer, draw, lowest, move, run_per_game, scratch
from knockout_env.core import layout as at
from knockout_env.game.rows import rows_of
from knockout_env.util import stored, whole_number

from .agent import SearchAgent
from .leaf_evaluation import chance_to_win, evaluate_leaf, play_greedily, survives
from .values import checked_values
from .worlds import copy_game, keys_for, make_plan, room_for_ways, sample_likely_world

MAX_WORLDS = 10**6


@stored(worlds="_worlds")
class MonteCarloAgent(SearchAgent):
    """Plays each of `worlds` sampled deals greedily to the round's end, after each legal move."""

    preferences_are = "chance to win the game"
    chances_assume = (
        "everyone plays like greedy from here on. The rivals' hands are guessed from their voids "
        "and from the call, and not from which cards they chose to play"
    )

    def __init__(self, worlds: int = 1000) -> None:
        self._worlds = whole_number("worlds", worlds, 1, MAX_WORLDS)

    def chances(
        self, view: View, rng: np.random.Generator
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Two arrays (games, actions): the chance to survive the round, and to win the game."""
        survive, win = np.zeros((2, len(view), view.rules.num_actions))
        tables = checked_values(None, view.rules), room_for_ways()
        run_per_game(
            _try_moves, rows_of(view), keys_for(view, rng), self._worlds, *tables, survive, win
        )
        return survive / self._worlds, win / self._worlds

    def preferences(self, view: View, rng: np.random.Generator) -> NDArray[np.float64]:
        """(games, actions): the estimated chance to win after each action."""
        return self.chances(view, rng)[1]


def _try_moves(
    state: Buffer,
    game: int,
    i: int,
    keys: Buffer,
    worlds: int,
    values: Buffer,
    ways: Buffer,
    survive: Buffer,
    win: Buffer,
) -> None:
    me = state[game + at.TURN]
    places = scratch()
    world = scratch()
    trial = scratch()
    plan = make_plan(state, game, places, ways)
    for n in range(worlds):
        sample_likely_world(state, game, plan, places, ways, draw(keys[i], n), world)
        legal = world[at.LEGAL]
        while legal:
            action = lowest(legal)
            legal &= legal - 1
            copy_game(world, 0, trial, 0)
            move(trial, 0, action)
            play_greedily(trial, 0)
            leaf = evaluate_leaf(trial, 0, values)
            survive[i, action] += survives(leaf, me)
            win[i, action] += chance_to_win(leaf, me)
