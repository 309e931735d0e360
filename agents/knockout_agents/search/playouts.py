"""What an asymmetric critic learns from seeing all the hands.

Whether a hand wins is mostly luck, and a network is slow to read that from raw cards. A few
quick play-outs of the true deal tell it outright, which takes most of the luck out of the
advantages.
"""

import numpy as np
from numpy.typing import NDArray

from knockout_env import Batch
from knockout_env.core import (
    NO_SUIT,
    Buffer,
    below,
    byte_of,
    count,
    draw,
    has,
    move,
    nth,
    run_per_game,
    scratch,
)
from knockout_env.core import layout as at
from knockout_env.game.rows import rows_of
from knockout_env.util import instance_of, whole_number

from ..bots.greedy import greedy_move
from .leaf_evaluation import Values, chance_to_win, evaluate_leaf, survives
from .values import checked_values
from .worlds import copy_game, keys_for

SUMMARY = 6  # how many numbers


def playout_summary(
    batch: Batch, playouts: int, rng: np.random.Generator, values: Values | None = None
) -> NDArray[np.float32]:
    """(games, 6): how the seat on turn fares when the true deal is played to the round's end.

    The first play-out is greedy, and the others stray now and then. The numbers are the mean chance
    to win the game, to survive the round and to have most tricks, the mean tricks over three, the
    best chance to win, and that of the first play-out. They use hidden cards: show only a critic.
    """
    table = checked_values(values, instance_of("batch", batch, Batch).rules)
    summary = np.zeros((len(batch), SUMMARY), np.float32)
    playouts = whole_number("playouts", playouts, 0, 10**6)
    run_per_game(_play_outs, rows_of(batch), playouts, table, keys_for(batch, rng), summary)
    return summary


def _play_outs(
    state: Buffer, game: int, i: int, playouts: int, values: Buffer, keys: Buffer, summary: Buffer
) -> None:
    me = state[game + at.TURN]
    trial = scratch()
    for playout in range(playouts):
        copy_game(state, game, trial, 0)
        key = draw(keys[i], playout)
        moves = 0
        while trial[at.TRICKS_LEFT]:
            legal = trial[at.LEGAL]
            moves = moves + 1
            # Now and then a random card, so that the play-outs differ.
            if playout > 0 and trial[at.TRUMP] != NO_SUIT and below(4, key, moves) == 0:
                move(trial, 0, nth(legal, below(count(legal), key, 100 + moves)))
            else:
                move(trial, 0, greedy_move(trial, 0))
        leaf = evaluate_leaf(trial, 0, values)
        chance = chance_to_win(leaf, me)
        summary[i, 0] += chance / playouts
        summary[i, 1] += survives(leaf, me) / playouts
        summary[i, 2] += has(leaf[1], me) / playouts
        summary[i, 3] += byte_of(trial[at.TRICKS], me) / 3 / playouts
        summary[i, 4] = max(summary[i, 4], chance)
        if playout == 0:
            summary[i, 5] = chance
