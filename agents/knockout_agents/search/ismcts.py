"""Information-set Monte Carlo tree search, with one tree from the searcher's point of view
(Cowling, Powley and Whitehouse, 2012).

Each simulation samples a world, follows the tree through the moves that are legal in that world,
adds a node, and plays greedily to the round's end. A node keeps the value for the seat that moved
into it, so every player in the tree plays for itself. Unlike the paper's, a node offers only the
greedy move until it has had some visits, and the worlds lean towards what the call suggests.
"""

import math

import numpy as np
from numpy.typing import NDArray

from knockout_env import View
from knockout_env.core import Buffer, Int, count, draw, has, lowest, move, run_per_game, scratch
from knockout_env.core import layout as at
from knockout_env.game.rows import rows_of
from knockout_env.util import number, stored, whole_number

from ..bots.greedy import greedy_move
from .agent import SearchAgent
from .leaf_evaluation import chance_to_win, evaluate_leaf, play_greedily
from .values import checked_values
from .worlds import keys_for, make_plan, room_for_ways, sample_likely_world

MAX_SIMULATIONS = 10**7

# A node is a row of `links` and a row of `scores`. Node 0 is the root, so 0 also means "none".
CHILD, SIBLING, PARENT, ACTION, MOVER = range(5)
VISITS, OFFERS, TOTAL = range(3)  # OFFERS: the visits to its parent in which it was legal

PATIENCE = 30  # visits to a node before it tries anything but the greedy move


@stored(simulations="_simulations", exploration="_exploration")
class ISMCTSAgent(SearchAgent):
    """Runs `simulations` for each move, and plays the most visited. `exploration` is UCB's."""

    preferences_are = "share of the search's visits"

    def __init__(self, simulations: int = 3000, exploration: float = 1.0) -> None:
        self._simulations = whole_number("simulations", simulations, 1, MAX_SIMULATIONS)
        self._exploration = number("exploration", exploration, 0, 100)

    def preferences(self, view: View, rng: np.random.Generator) -> NDArray[np.float64]:
        """(games, actions): each action's share of the visits."""
        visits = np.zeros((len(view), view.rules.num_actions))
        tree = np.empty((self._simulations + 1, 5), np.int64), np.empty((self._simulations + 1, 3))
        tables = checked_values(None, view.rules), room_for_ways()
        keys = keys_for(view, rng)
        run_per_game(_search, rows_of(view), keys, self._exploration, *tables, *tree, visits)
        return visits / self._simulations


def _search(
    state: Buffer,
    game: int,
    i: int,
    keys: Buffer,
    exploration: float,
    values: Buffer,
    ways: Buffer,
    links: Buffer,
    scores: Buffer,
    visits: Buffer,
) -> None:
    places = scratch()
    world = scratch()
    plan = make_plan(state, game, places, ways)
    exploration /= count(state[game + at.ALIVE])  # chances to win shrink as the table grows
    links[0, CHILD] = 0
    scores[0, VISITS] = PATIENCE
    for spare in range(1, len(links)):
        sample_likely_world(state, game, plan, places, ways, draw(keys[i], spare), world)
        node = 0
        while world[at.TRICKS_LEFT] and node != spare:
            node = _descend(world, node, spare, exploration, links, scores)
            move(world, 0, links[node, ACTION])
        play_greedily(world, 0)

        leaf = evaluate_leaf(world, 0, values)
        while node:
            scores[node, VISITS] += 1
            scores[node, TOTAL] += chance_to_win(leaf, links[node, MOVER])
            node = links[node, PARENT]

    child = links[0, CHILD]
    while child:
        visits[i, links[child, ACTION]] = scores[child, VISITS]
        child = links[child, SIBLING]


def _descend(
    world: Buffer, node: int, spare: int, exploration: float, links: Buffer, scores: Buffer
) -> Int:
    """The child to visit: the `spare` node if a move is untried, or else the best by UCB."""
    untried = world[at.LEGAL] if scores[node, VISITS] >= PATIENCE else 1 << greedy_move(world, 0)
    options = untried
    best = 0
    best_bound = -1.0
    child = links[node, CHILD]
    while child:
        if has(options, links[child, ACTION]):
            untried ^= 1 << links[child, ACTION]
            scores[child, OFFERS] += 1
            doubt = math.sqrt(math.log(scores[child, OFFERS]) / scores[child, VISITS])
            bound = scores[child, TOTAL] / scores[child, VISITS] + exploration * doubt
            if bound > best_bound:
                best, best_bound = child, bound
        child = links[child, SIBLING]
    if not untried:
        return best

    links[spare, CHILD] = 0
    links[spare, SIBLING] = links[node, CHILD]
    links[spare, PARENT] = node
    links[spare, ACTION] = lowest(untried)
    links[spare, MOVER] = world[at.TURN]
    scores[spare, VISITS] = 0
    scores[spare, OFFERS] = 1
    scores[spare, TOTAL] = 0
    links[node, CHILD] = spare
    return spare
